// Convolution without tiles, for groups with so few outputs that there is little to share: depthwise above all.

#include "finish.h"
#include "microtile.h"

#if SIDE == 0
// add_channel adds the share of one input channel, under any filter, to a microtile of one column.
INLINE void add_channel(V* sums, Accumulation* accumulation, GLOBAL const T* plane, GLOBAL const T* filter, const Layer* l, u32 top, u32 left) {
  NO_UNROLL for (u32 ky = 0; ky < l->y.taps.value; ky++) {
    NO_UNROLL for (u32 kx = 0; kx < l->x.taps.value; kx++) {
      V weight = widen(*filter++);
      u32 x = left + kx * l->x.dilation;
      UNROLL for (int i = 0; i < MICROTILE; i++) {
        u32 y = top + ky * l->y.dilation + i * l->y.stride;
        T pixel = x < l->x.size && y < l->y.size ? plane[(i32)(y * l->in.row + x * l->in.column)] : 0;
        sums[i] = fma(widen(pixel), weight, sums[i]);
      }
      count_term(accumulation, sums);
    }
  }
}
#else
#define TAKE(sum, pixel, weight) fma(pixel, weight, sum)
#include "square.h"

INLINE void add_channel(V* sums, Accumulation* accumulation, GLOBAL const T* plane, GLOBAL const T* filter, const Layer* l, u32 top, u32 left) {
  V weights[SIDE * SIDE];
  UNROLL for (int i = 0; i < SIDE * SIDE; i++) weights[i] = widen(filter[i]);
  take_square(sums, plane, weights, 0, l, top, left);
}
#endif

// activate_microtile rotates the sums through the first two, so that the code holds few copies of the long activations.
INLINE void activate_microtile(V* sums, u32 activation) {
  if (activation == RELU) activate(sums, MICROTILE, RELU);
  if (activation <= RELU) return;
  NO_UNROLL for (int done = 0; done < MICROTILE; done += 2) {
    V pair[2] = {sums[0], sums[1]};
    activate(pair, 2, activation);
    UNROLL for (int i = 0; i < MICROTILE; i++) sums[i] = i + 2 < MICROTILE ? sums[i + 2] : pair[i % 2];
  }
}

KERNEL_RESIDENT(SIDE > 3 || WIDTH == 8 || LONG_SUMS ? 4 : CENTRED ? 8 : 6)
void convolve(GLOBAL T* out, GLOBAL const T* RESTRICT in, GLOBAL const T* RESTRICT weights, GLOBAL const T* bias,
              GLOBAL const T* residual, MicrotileParams p) {
  const Layer* l = &p.layer;
  if (layer_item(l) >= p.microtiles) return;
  Microtile s = find_microtile(&p);
  u32 first = divide(s.channel, l->group_outputs) * l->group_inputs, taps = l->y.taps.value * l->x.taps.value;
  V sums[MICROTILE], shift = bias_of(bias, l, s.channel);
  UNROLL for (int i = 0; i < MICROTILE; i++) sums[i] = 0;
  Accumulation accumulation = {0};
  NO_UNROLL for (u32 c = 0; c < l->group_inputs; c++) {
    add_channel(sums, &accumulation, in + l->in.offset + offset_in(l->in, s.image, first + c, 0, 0),
                weights + l->weights + (s.channel * l->group_inputs + c) * taps, l, start_of(l->y, s.y), start_of(l->x, s.x));
  }
  if (LONG_SUMS) cascade_finish(&accumulation.earlier, sums);
  UNROLL for (int i = 0; i < MICROTILE; i++) sums[i] += shift;
  if (residual) {
    residual += l->residual + offset_in(l->out, s.image, s.channel, s.y, s.x);
    UNROLL for (int y = 0; y < MICROTILE_HEIGHT; y++, residual += (i32)l->out.row) {
      UNROLL for (int x = 0; x < MICROTILE_WIDTH; x++) {
        if (s.y + y < l->y.places.value && s.x + x < l->x.places.value) sums[y * MICROTILE_WIDTH + x] += widen(residual[x]);
      }
    }
  }
  activate_microtile(sums, l->activation);
  store_microtile(out, l, s, sums);
}
