// Keeps the GREATEST of each window, or else the mean.

#include "strip.h"

#if GREATEST
#define NEUTRAL (-INFINITY)
#define TAKE(greatest, pixel, weight) (pixel > greatest || pixel != pixel ? pixel : greatest)
#else
#define NEUTRAL 0
#define TAKE(sum, pixel, weight) (sum + pixel)
#endif

// covered returns how many pixels a window covers, and sets *first to the first.
INLINE u32 covered(Slide s, u32 place, u32* first) {
  i32 start = start_of(s, LESSER(place, s.places.value - 1));
  *first = GREATER(start, 0);
  return LESSER(start + s.taps.value, s.size) - *first;
}

#if SIDE == 0
// take_windows serves any window, for a strip of one column. It skips the padding, of which there may be a lot.
INLINE void take_windows(V* results, GLOBAL const T* plane, const Layer* l, Strip s) {
  u32 left, width = covered(l->x, s.x, &left), tops[STRIP], heights[STRIP];
  UNROLL for (int i = 0; i < STRIP; i++) heights[i] = covered(l->y, s.y + i, &tops[i]);
  Tally tally = {0};
  NO_UNROLL for (u32 y = 0; y < LESSER(l->y.taps.value, l->y.size); y++) {
    NO_UNROLL for (u32 x = left; x < left + width; x++) {
      UNROLL for (int i = 0; i < STRIP; i++) {
        V pixel = widen(y < heights[i] ? plane[(i32)((tops[i] + y) * l->in.row + x)] : narrow(NEUTRAL));
        results[i] = TAKE(results[i], pixel, 1);
      }
      count_term(&tally, results);
    }
  }
  if (LONG_SUMS) settle(&tally.earlier, results);
}
#else
#include "square.h"

INLINE void take_windows(V* results, GLOBAL const T* plane, const Layer* l, Strip s) {
  take_square(results, plane, 0, narrow(NEUTRAL), l, start_of(l->y, s.y), start_of(l->x, s.x));
}
#endif

KERNEL_RESIDENT(WIDTH == 8 ? 4 : 8)
void pool(GLOBAL T* out, GLOBAL const T* RESTRICT in, StripParams p) {
  const Layer* l = &p.layer;
  if (global_id() >= p.strips) return;
  Strip s = find_strip(&p);
  V results[STRIP];
  UNROLL for (int i = 0; i < STRIP; i++) results[i] = NEUTRAL;
  take_windows(results, in + l->in.offset + offset_in(l->in, s.image, s.channel, 0, 0), l, s);
  if (!GREATEST) {
    UNROLL for (int i = 0; i < STRIP; i++) {
      u32 first, height = covered(l->y, s.y + i / STRIP_WIDTH, &first), width = covered(l->x, s.x + i % STRIP_WIDTH, &first);
      results[i] /= (V)(height * width);
    }
  }
  store_strip(out, l, s, results);
}
