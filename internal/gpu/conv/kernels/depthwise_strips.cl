// Depthwise convolution of images whose channels are last.

#include "finish.h"

#define TAKE(sum, pixel, weight) fma(pixel, weight, sum)
#include "strip.h"

KERNEL_RESIDENT(5)
void convolve(GLOBAL T* out, GLOBAL const T* RESTRICT in, GLOBAL const T* RESTRICT weights, GLOBAL const T* bias,
              GLOBAL const T* residual, StripParams p) {
  // The slab's weights get their channels last too.
  SHARED uint4 filters[MOST_TAPS * MOST_SLAB];
  const Layer* l = &p.layer;
  Strip s = find_strip(&p);
  prefetch_strip(in, l, s);
  u32 taps = l->y.taps.value * l->x.taps.value, channels = LESSER(p.slab.value * LANES, l->channels.value - s.first_channel);
  weights += l->weights + s.first_channel * taps;
  _Pragma("unroll 5") for (u32 i = local_id(); i < taps * MOST_SLAB * LANES; i += GROUP_SIZE) {
    ((LOCAL T*)filters)[i] = weights[LESSER(i % (MOST_SLAB * LANES), channels - 1) * taps + i / (MOST_SLAB * LANES)];
  }
  V sums[STRIP * LANES];
  UNROLL for (int i = 0; i < STRIP * LANES; i++) sums[i] = i >= LANES ? sums[i - LANES] : s.exists ? bias_of(bias, l, s.channel + i) : 0;
  group_barrier();
  if (!s.exists) return;

  take_strip(sums, in, filters + s.vector, 0, l, s);
  u32 end = LESSER(s.y + STRIP, l->y.places.value);
  if (!residual && l->activation <= RELU) {
    if (l->activation == RELU) activate(sums, STRIP * LANES, RELU);
    UNROLL for (int i = 0; i < STRIP; i++) {
      if (s.y + i < end) store_place(out, l, s, s.y + i, sums + i * LANES);
    }
    return;
  }
  NO_UNROLL for (u32 y = s.y; y < end; y++, next_place(sums)) {
    if (residual) {
      GLOBAL const T* place = residual + l->residual + offset_in(l->out, s.image, s.channel, y, s.x);
      UNROLL for (int j = 0; j < LANES; j++) sums[j] += widen(place[j]);
    }
    activate(sums, LANES, l->activation);
    store_place(out, l, s, y, sums);
  }
}
