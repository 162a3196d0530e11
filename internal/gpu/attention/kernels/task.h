// How a call is partitioned among groups. plan.go fills in these structs.

#include "element.h"
#include "index.h"

// A View is an operand of rank 4. Its strides count elements.
typedef struct {
  i64 offset, batch, head, row, column;
  i32 columns;
  u32 in_chunks;  // every row is made of whole, aligned chunks
} View;

#define MASK_NONE 0
#define MASK_BOOL 1
#define MASK_ADDED 2

typedef struct {
  View out, q, k, v, mask;
  u64 scale;                              // the bits of a Wide
  Divisor slices, band, blocks, splits;   // the digits of a group's number, lowest first
  Divisor key_heads, gqa_ratio;           // gqa_ratio is the number of query heads for each key head
  i32 rows, keys, split_keys;
  i32 reach;                              // the number of keys that query 0 sees
  u32 mask_kind;
  u32 subgroup;                           // for stream.cl
  u32 first_group, unused;                // of this launch, where a call takes several
} Params;

#define OPERANDS                                                                                  \
  GLOBAL Element* RESTRICT out, GLOBAL Wide* RESTRICT partials, GLOBAL const Element* RESTRICT q, \
  GLOBAL const Element* RESTRICT k, GLOBAL const Element* RESTRICT v, GLOBAL const u8* RESTRICT mask

// A Task is a block of one unit's rows against a split of its keys, for a slice of the output's columns.
typedef struct {
  u32 unit, batch, key_head, split, slice;
  i32 first_row, first_key, end_key;
} Task;

INLINE Wide scale_of(const Params* p) { return real_from_bits(p->scale); }

// Rows past the end of a unit repeat its last row, so only the stores need to check the bounds.
INLINE u32 existing_row(const Params* p, i32 row) { return min(row, p->rows - 1); }

// keys_seen is the end of the keys that a row sees. It may be negative.
INLINE i32 keys_seen(const Params* p, i32 row) {
  return min((i32)divide(existing_row(p, row), p->gqa_ratio) + p->reach, p->keys);
}

INLINE void set_unit(Task* t, const Params* p, u32 unit) {
  t->unit = t->batch = unit;
  t->key_head = divmod(&t->batch, p->key_heads);
}

// find_task takes the last blocks first, since under a causal mask they are the longest.
INLINE Task find_task(const Params* p, i32 block_rows) {
  Task t;
  u32 rest = p->first_group + group_id();
  t.slice = divmod(&rest, p->slices);
  u32 in_band = divmod(&rest, p->band);
  t.first_row = (p->blocks.value - 1 - divmod(&rest, p->blocks)) * block_rows;
  t.split = divmod(&rest, p->splits);
  set_unit(&t, p, rest * p->band.value + in_band);
  t.first_key = t.split * p->split_keys;
  t.end_key = min(t.first_key + p->split_keys, keys_seen(p, t.first_row + block_rows - 1));
  return t;
}

// row_offset locates a row of q, the mask or the output.
INLINE i64 row_offset(const View* view, const Params* p, const Task* t, i32 row) {
  u32 query = existing_row(p, row);
  u32 head = t->key_head * p->gqa_ratio.value + divmod(&query, p->gqa_ratio);
  return view->offset + t->batch * view->batch + head * view->head + query * view->row;
}

// head_offset locates key 0 of k or v.
INLINE i64 head_offset(const View* view, const Task* t) {
  return view->offset + t->batch * view->batch + t->key_head * view->head;
}

// chunk_if keeps a work-item's own condition apart from a test of in_chunks, which holds for the whole group.
// PoCL 3 takes a loop to be uniform if it is under a condition that is uniform only in part.
INLINE uint4 chunk_if(bool exists, GLOBAL const Element* at) { return exists ? load16(at) : make_uint4(0, 0, 0, 0); }

// load_chunk reads from a column that is a multiple of LANES. Whatever is past the row's end is 0.
INLINE uint4 load_chunk(GLOBAL const Element* row, const View* view, i32 column) {
  if (view->in_chunks) return chunk_if(column < view->columns, row + column);
  return gather_chunk(row + column * view->column, view->column, view->columns - column);
}
