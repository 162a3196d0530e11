// The end of a convolution whose sums were cut into parts. A work-item makes one output.

#include "finish.h"

typedef struct {
  Layer layer;
  u32 parts, outputs;
} SumParams;

KERNEL void sum_parts(GLOBAL T* out, GLOBAL const V* RESTRICT parts, GLOBAL const T* bias, SumParams p) {
  const Layer* l = &p.layer;
  u32 image = global_id();
  if (image >= p.outputs) return;
  u32 x = peel(&image, l->x.places), y = peel(&image, l->y.places), channel = peel(&image, l->channels);
  V sum = 0;
  for (u32 part = 0; part < p.parts; part++) sum += parts[part * p.outputs + global_id()];
  sum += bias_of(bias, l, channel);
  activate(&sum, 1, l->activation);
  out[l->out.offset + offset_in(l->out, image, channel, y, x)] = narrow(sum);
}
