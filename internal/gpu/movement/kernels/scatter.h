// What the kernels of a scatter share. Distances are in bytes. A column is an element of the slice that an index names.

#include "index.h"
#include "lookup.h"

typedef struct {
  Lookup lookup;
  i64 step;
  u32 count;
  u32 position_bits;  // a sorted entry is a u64: an index, above the number of its update in so many bits
} Indices;

INLINE i64 given_index(GLOBAL const u8* indices, const Indices* list, u32 position) {
  return load_index(indices + list->lookup.origin + position * list->step, list->lookup.index_width);
}

// index_at returns an index, counted from the start. A bad one gives 0, and clears *good.
INLINE i64 index_at(GLOBAL const u8* indices, const Indices* list, u32 position, bool* good) {
  i64 index = given_index(indices, list, position);
  resolve(&index, &list->lookup, good);
  return index;
}

INLINE u32 position_of(u64 entry, const Indices* list) { return (u32)entry & ((1u << list->position_bits) - 1); }

typedef struct {
  Indices list;
  i64 dst, updates;  // where index 0 lies in each operand's memory
  i64 update_step;
  u64 flip;  // the bits to invert in an element, so that any order is that of a maximum
  u32 adds;  // or else it takes the maximum
  u32 rows, columns;
  u32 lane_bits;          // log2 of the columns that a group takes
  Divisor column_groups;  // for a histogram, the windows
  u32 chunk;              // the updates that a group of a histogram takes
  u32 row_length, padding;  // the elements along the innermost axis, where a column has several
  Axes axes;
  Strides strides[3];  // the third is 0, unless each column has indices of its own
} ScatterParams;

// A Place is a work-item's row and column, and the offsets of that column in each operand.
typedef struct {
  u32 row, column;
  i64 dst, updates;
  i32 indices;
} Place;

INLINE void locate_column(Place* at, const ScatterParams* p) {
  i32 offsets[3];
  locate(at->column, &p->axes, p->strides, 3, offsets);
  at->dst = p->dst + offsets[0];
  at->updates = p->updates + offsets[1];
  at->indices = offsets[2];
}

// find_place reports whether the work-item has one.
INLINE bool find_place(Place* at, const ScatterParams* p) {
  u32 group = group_id();
  at->column = (divmod(&group, p->column_groups) << p->lane_bits) + (local_id() & ((1u << p->lane_bits) - 1));
  at->row = group * (GROUP_SIZE >> p->lane_bits) + (local_id() >> p->lane_bits);
  if (at->row >= p->rows || at->column >= p->columns) return false;
  locate_column(at, p);
  return true;
}

#define SCATTER_POINTERS GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT updates, GLOBAL const u8* RESTRICT indices, GLOBAL u32* fault
