// A microtile under an undilated window whose SIDE and STRIDE are known. Each pixel is read once for all its outputs.
// The includer defines TAKE(result, pixel, weight), which returns the result with one more pixel in it.
//
// CENTRED says that STRIDE is 1, and that the pixels level with a row of the microtile are an aligned Run within the image.

#include "microtile.h"

#define SPAN(outputs) ((outputs - 1) * STRIDE + SIDE)

INLINE void take_square(V* results, GLOBAL const T* plane, const V* weights, T padding, const Layer* l, u32 top, u32 left) {
  GLOBAL const T* row = plane + (i64)(i32)top * (i32)l->in.row + (i32)left;
  UNROLL for (int y = 0; y < SPAN(MICROTILE_HEIGHT); y++, row += (i32)l->in.row) {
    Run centre;
    UNROLL for (int x = 0; x < MICROTILE_WIDTH; x++) centre.at[x] = padding;
    if (CENTRED && top + y < l->y.size) centre.whole = *(GLOBAL const Whole*)(row + SIDE / 2);
    UNROLL for (int x = 0; x < SPAN(MICROTILE_WIDTH); x++) {
      u32 in_centre = x - SIDE / 2;
      V pixel = widen(CENTRED && in_centre < MICROTILE_WIDTH            ? centre.at[in_centre]
                      : top + y < l->y.size && left + x < l->x.size ? row[x]
                                                                    : padding);
      UNROLL for (int i = 0; i < MICROTILE; i++) {
        int ky = y - i / MICROTILE_WIDTH * STRIDE, kx = x - i % MICROTILE_WIDTH * STRIDE;
        if (ky >= 0 && ky < SIDE && kx >= 0 && kx < SIDE) results[i] = TAKE(results[i], pixel, weights[ky * SIDE + kx]);
      }
    }
  }
}
