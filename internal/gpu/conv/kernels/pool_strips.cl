// A pool of images whose channels are last.

#include "pool.h"
#include "strip.h"

KERNEL_RESIDENT(WIDTH == 2 ? 6 : 5)
void pool(GLOBAL T* out, GLOBAL const T* RESTRICT in, StripParams p) {
  const Layer* l = &p.layer;
  Strip s = find_strip(&p);
  if (!s.exists) return;
  V results[STRIP * LANES];
  UNROLL for (int i = 0; i < STRIP * LANES; i++) results[i] = NEUTRAL;
  take_strip(results, in, 0, narrow(NEUTRAL), l, s);
  NO_UNROLL for (u32 y = s.y; y < LESSER(s.y + STRIP, l->y.places.value); y++, next_place(results)) {
    u32 overflows = 0;  // a bit for each lane
    if (!GREATEST) {
      u32 first, count = covered(l->y, y, &first);
      count *= covered(l->x, s.x, &first);
      UNROLL for (int j = 0; j < LANES; j++) {
        if (!is_finite(results[j])) overflows |= 1 << j;
        results[j] /= (V)count;
      }
    }
    store_place(out, l, s, y, results);
    NO_UNROLL for (u32 j = 0; overflows >> j != 0; j++) {
      if (overflows >> j & 1) redo_mean(out, in, l, s.image, s.channel + j, y, s.x);
    }
  }
}
