// Convolution without tiles, for groups with so few outputs that there is little to share: depthwise above all.

#include "finish.h"
#include "strip.h"

#define STRIP (STRIP_HEIGHT * STRIP_WIDTH)

#if SIDE == 0
// add_channel adds the share of one input channel, under any filter, to a strip of one column.
INLINE void add_channel(V* sums, GLOBAL const T* RESTRICT plane, GLOBAL const T* RESTRICT filter, const Layer* l, u32 top, u32 left) {
  NO_UNROLL for (u32 ky = 0; ky < l->y.taps.value; ky++) {
    NO_UNROLL for (u32 kx = 0; kx < l->x.taps.value; kx++) {
      V weight = widen(*filter++);
      u32 x = left + kx * l->x.dilation;
      UNROLL for (int i = 0; i < STRIP; i++) {
        u32 y = top + ky * l->y.dilation + i * l->y.stride;
        T pixel = x < l->x.size && y < l->y.size ? plane[(i32)(y * l->in.row + x)] : 0;
        sums[i] = fma(widen(pixel), weight, sums[i]);
      }
    }
  }
}
#else
// This one is for an undilated filter whose SIDE and STRIDE are known.
// It reads each pixel once for all the outputs of the strip.
INLINE void add_channel(V* sums, GLOBAL const T* RESTRICT plane, GLOBAL const T* RESTRICT filter, const Layer* l, u32 top, u32 left) {
  V weights[SIDE * SIDE];
  UNROLL for (int i = 0; i < SIDE * SIDE; i++) weights[i] = widen(filter[i]);
  GLOBAL const T* row = plane + (i64)(i32)top * (i32)l->in.row + (i32)left;
  UNROLL for (int y = 0; y < (STRIP_HEIGHT - 1) * STRIDE + SIDE; y++, row += (i32)l->in.row) {
    UNROLL for (int x = 0; x < (STRIP_WIDTH - 1) * STRIDE + SIDE; x++) {
      V pixel = widen(top + y < l->y.size && left + x < l->x.size ? row[x] : 0);
      UNROLL for (int i = 0; i < STRIP; i++) {
        int ky = y - i / STRIP_WIDTH * STRIDE, kx = x - i % STRIP_WIDTH * STRIDE;
        if (ky >= 0 && ky < SIDE && kx >= 0 && kx < SIDE) sums[i] = fma(pixel, weights[ky * SIDE + kx], sums[i]);
      }
    }
  }
}
#endif

KERNEL_RESIDENT(SIDE > 3 || WIDTH == 8 ? 4 : 6)
void convolve(GLOBAL T* out, GLOBAL const T* RESTRICT in, GLOBAL const T* RESTRICT weights, GLOBAL const T* bias, StripParams p) {
  const Layer* l = &p.layer;
  if (global_id() >= p.strips) return;
  Strip s = find_strip(&p);
  u32 first = divide(s.channel, l->group_outputs) * l->group_inputs, taps = l->y.taps.value * l->x.taps.value;
  V sums[STRIP], shift = bias_of(bias, l, s.channel);
  UNROLL for (int i = 0; i < STRIP; i++) sums[i] = 0;
  NO_UNROLL for (u32 c = 0; c < l->group_inputs; c++) {
    add_channel(sums, in + l->in.offset + offset_in(l->in, s.image, first + c, 0, 0),
               weights + l->weights + (s.channel * l->group_inputs + c) * taps, l, start_of(l->y, s.y), start_of(l->x, s.x));
  }
  UNROLL for (int i = 0; i < STRIP; i++) sums[i] += shift;
  activate(sums, STRIP, l->activation);
  store_strip(out, l, s, sums);
}
