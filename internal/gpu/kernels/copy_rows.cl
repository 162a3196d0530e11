// Copies long rows at any alignment, taking every STEP'th element of the source.

#define WINDOW (STEP < 0 ? -STEP : STEP)
// LEAD is the number of elements in a window before that of lane 0.
#define LEAD (STEP < 0 ? (LANES - 1) * WINDOW : 0)

#include "rows.h"
#include "window.h"

typedef struct {
  Origins origins;
  Rows rows;
} RowsParams;

INLINE uint4 pick_lanes(const Window* w) {
  Vector in[WINDOW], out;
  UNROLL for (int v = 0; v < WINDOW; v++) in[v].whole = window_vector(w, v);
  if (STEP == 1) return in[0].whole;
  UNROLL for (int j = 0; j < LANES; j++) out.lane[j] = in[(LEAD + j * STEP) / LANES].lane[(LEAD + j * STEP) % LANES];
  return out.whole;
}

KERNEL void copy_rows(COPY_POINTERS, RowsParams p) {
  dst += p.origins.dst;
  src += source_origin(p.origins, shift);
  Interior interior = interior_of(src, p.origins.src_low, p.origins.src_high);
  Slot slots[DEPTH];
  Window windows[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    slots[i] = find_slot(min(item(i), p.rows.count - 1), &p.rows, dst);
    load_window(&windows[i], src, slots[i].row[1] + slots[i].start * STEP - LEAD * WIDTH, interior);
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    Slot s = slots[i];
    uint4 v = pick_lanes(&windows[i]);
    if (!windows[i].whole) v = load_lanes(src, s.row[1] + s.start * STEP, STEP * WIDTH, -s.start, p.rows.bytes - s.start);
    if (item(i) < p.rows.count) store_slot(dst, s, &p.rows, v);
  }
}
