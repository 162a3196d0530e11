// A pool in microtiles.

#include "pool.h"
#include "microtile.h"

#if SIDE == 0
// take_windows serves any window, for a microtile of one column. It skips the padding, of which there may be a lot.
INLINE void take_windows(V* results, GLOBAL const T* plane, const Layer* l, Microtile s) {
  u32 left, width = covered(l->x, s.x, &left), tops[MICROTILE], heights[MICROTILE];
  UNROLL for (int i = 0; i < MICROTILE; i++) heights[i] = covered(l->y, s.y + i, &tops[i]);
  Accumulation accumulation = {0};
  NO_UNROLL for (u32 y = 0; y < LESSER(l->y.taps.value, l->y.size); y++) {
    NO_UNROLL for (u32 x = left; x < left + width; x++) {
      UNROLL for (int i = 0; i < MICROTILE; i++) {
        V pixel = widen(y < heights[i] ? plane[(i32)((tops[i] + y) * l->in.row + x * l->in.column)] : narrow(NEUTRAL));
        results[i] = TAKE(results[i], pixel, 1);
      }
      count_term(&accumulation, results);
    }
  }
  if (LONG_SUMS) cascade_finish(&accumulation.earlier, results);
}
#else
#include "square.h"

INLINE void take_windows(V* results, GLOBAL const T* plane, const Layer* l, Microtile s) {
  take_square(results, plane, 0, narrow(NEUTRAL), l, start_of(l->y, s.y), start_of(l->x, s.x));
}
#endif

KERNEL_RESIDENT(WIDTH == 8 ? 4 : 8)
void pool(GLOBAL T* out, GLOBAL const T* RESTRICT in, MicrotileParams p) {
  const Layer* l = &p.layer;
  if (layer_item(l) >= p.microtiles) return;
  Microtile s = find_microtile(&p);
  V results[MICROTILE];
  UNROLL for (int i = 0; i < MICROTILE; i++) results[i] = NEUTRAL;
  GLOBAL const T* plane = in + l->in.offset + offset_in(l->in, s.image, s.channel, 0, 0);
  take_windows(results, plane, l, s);
  u32 overflows = 0;  // a bit for each output
  if (!GREATEST) {
    UNROLL for (int i = 0; i < MICROTILE; i++) {
      u32 first, height = covered(l->y, s.y + i / MICROTILE_WIDTH, &first), width = covered(l->x, s.x + i % MICROTILE_WIDTH, &first);
      if (!is_finite(results[i])) overflows |= 1 << i;
      results[i] /= (V)(height * width);
    }
  }
  store_microtile(out, l, s, results);
  NO_UNROLL for (u32 i = 0; overflows >> i != 0; i++) {
    if (overflows >> i & 1) redo_mean(out, in, l, s.image, s.channel, s.y + i / MICROTILE_WIDTH, s.x + i % MICROTILE_WIDTH);
  }
}
