// Keeps the GREATEST of each window, or else the mean.

#include "strip.h"

// covered returns how many pixels a window covers, and sets *first to the first.
INLINE u32 covered(Slide s, u32 place, u32* first) {
  i32 start = start_of(s, LESSER(place, s.places.value - 1));
  *first = GREATER(start, 0);
  return LESSER(start + s.taps.value, s.size) - *first;
}

KERNEL void pool(GLOBAL T* out, GLOBAL const T* RESTRICT in, StripParams p) {
  const Layer* l = &p.layer;
  if (global_id() >= p.strips) return;
  Strip s = find_strip(&p);
  u32 left, width = covered(l->x, s.x, &left), tops[STRIP_HEIGHT], heights[STRIP_HEIGHT];
  V results[STRIP_HEIGHT], neutral = GREATEST ? -INFINITY : 0;
  UNROLL for (int i = 0; i < STRIP_HEIGHT; i++) {
    heights[i] = covered(l->y, s.y + i, &tops[i]);
    results[i] = neutral;
  }
  in += l->in.offset + offset_in(l->in, s.image, s.channel, 0, left);
  NO_UNROLL for (u32 y = 0; y < LESSER(l->y.taps.value, l->y.size); y++) {
    NO_UNROLL for (u32 x = 0; x < width; x++) {
      T pixels[STRIP_HEIGHT];
      UNROLL for (int i = 0; i < STRIP_HEIGHT; i++) pixels[i] = y < heights[i] ? in[(i32)((tops[i] + y) * l->in.row + x)] : narrow(neutral);
      UNROLL for (int i = 0; i < STRIP_HEIGHT; i++) {
        V pixel = widen(pixels[i]);
        results[i] = !GREATEST ? results[i] + pixel : pixel > results[i] || pixel != pixel ? pixel : results[i];
      }
    }
  }
  if (!GREATEST) {
    UNROLL for (int i = 0; i < STRIP_HEIGHT; i++) results[i] /= (V)(heights[i] * width);
  }
  store_strip(out, l, s, results);
}
