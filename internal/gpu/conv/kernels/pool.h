// What the pools' kernels share. They keep the GREATEST of each window, or else the mean.

#include "range.h"
#include "layer.h"

#if GREATEST
#define NEUTRAL (-INFINITY)
#define TAKE(greatest, pixel, weight) (pixel > greatest || pixel != pixel ? pixel : greatest)
#else
#define NEUTRAL 0
#define TAKE(sum, pixel, weight) (sum + pixel)
#endif

// covered returns how many pixels a window covers, and sets *first to the first.
INLINE u32 covered(WindowAxis s, u32 place, u32* first) {
  i32 start = start_of(s, LESSER(place, s.places.value - 1));
  *first = GREATER(start, 0);
  return LESSER(start + s.taps.value, s.size) - *first;
}

// redo_mean stores one output from its pixels scaled down, for a window whose sum has overflowed.
INLINE void redo_mean(GLOBAL T* out, GLOBAL const T* in, const Layer* l, u32 image, u32 channel, u32 y, u32 x) {
  if (y >= l->y.places.value || x >= l->x.places.value) return;
  u32 top, left, height = covered(l->y, y, &top), width = covered(l->x, x, &left);
  V sum = 0, lost = 0;  // Kahan's summation serves a window of any size
  NO_UNROLL for (u32 row = top; row < top + height; row++) {
    NO_UNROLL for (u32 column = left; column < left + width; column++) {
      V term = scale_down(widen(in[l->in.offset + offset_in(l->in, image, channel, row, column)])) + lost, next = sum + term;
      lost = is_finite(next) ? term - (next - sum) : 0;
      sum = next;
    }
  }
  out[l->out.offset + offset_in(l->out, image, channel, y, x)] = narrow(scale_up_mean(sum / (V)(height * width)));
}
