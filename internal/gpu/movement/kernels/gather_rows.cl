// Gathers long rows at any alignment, from an axis that is not empty.

#define WINDOW 1

#include "lookup.h"
#include "rows.h"
#include "window.h"

typedef struct {
  Origins origins;  // with the span at index 0
  Lookup lookup;
  Rows rows;
} GatherParams;

// interior_at counts in what lies at the other indices, as far as a window could reach.
INLINE Interior interior_at(GLOBAL const u8* from, i64 index, const GatherParams* p) {
  i64 to_first = -index * p->lookup.stride, to_last = to_first + (p->lookup.dim - 1) * p->lookup.stride;
  i32 below = LESSER(to_first, to_last) <= -32 ? 32 : 0, above = GREATER(to_first, to_last) >= 32 ? 32 : 0;
  return interior_of(from, p->origins.src_low - below, p->origins.src_high + above);
}

KERNEL void gather_rows(GATHER_POINTERS, GatherParams p) {
  dst += p.origins.dst;
  Slot slots[DEPTH];
  i64 index[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    slots[i] = find_slot(min(item(i), p.rows.count - 1), &p.rows, dst);
    index[i] = load_index(indices + p.lookup.origin + slots[i].row[2], p.lookup.index_width);
  }
  bool good = true;
  GLOBAL const u8* from[DEPTH];
  Window windows[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    resolve(&index[i], &p.lookup, &good);
    from[i] = src + p.origins.src + index[i] * p.lookup.stride;
    load_window(&windows[i], from[i], slots[i].row[1] + slots[i].start, interior_at(from[i], index[i], &p));
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    Slot s = slots[i];
    uint4 v = window_vector(&windows[i], 0);
    if (!windows[i].whole) v = load_lanes(from[i], s.row[1] + s.start, WIDTH, -s.start, p.rows.bytes - s.start);
    if (item(i) < p.rows.count) store_slot(dst, s, &p.rows, v);
  }
  if (!good) raise_fault(fault);
}
