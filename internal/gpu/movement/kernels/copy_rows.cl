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

// pick_two returns a word that starts with the elements of two lanes, each WIDTH bytes, which is 1 or 2.
INLINE u32 pick_two(const u32* words, int lane) {
  int a = (LEAD + lane * STEP) * WIDTH, b = a + STEP * WIDTH;
  u32 first = a % 4, second = 4 + b % 4;
  return permute_bytes(words[a / 4], words[b / 4], WIDTH == 1 ? first + second * 0x10 : first * 0x11 + second * 0x1100 + 0x1010);
}

INLINE uint4 pick_lanes(const Window* w) {
  if (STEP == 1) return window_vector(w, 0);
  u32 in[4 * WINDOW], out[4];
  UNROLL for (int v = 0; v < WINDOW; v++) {
    uint4 part = window_vector(w, v);
    in[4 * v] = part.x, in[4 * v + 1] = part.y, in[4 * v + 2] = part.z, in[4 * v + 3] = part.w;
  }
  UNROLL for (int i = 0; i < 4; i++) {
    if (WIDTH == 1) out[i] = permute_bytes(pick_two(in, 4 * i), pick_two(in, 4 * i + 2), 0x5410);
    if (WIDTH == 2) out[i] = pick_two(in, 2 * i);
    if (WIDTH == 4) out[i] = in[LEAD + i * STEP];
  }
  return make_uint4(out[0], out[1], out[2], out[3]);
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
