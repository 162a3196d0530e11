// The end of a convolution whose sums were cut into parts. A work-item makes one output.

#include "cascade.h"
#include "finish.h"

DEFINE_SUM_OF_PARTS(V)

typedef struct {
  Layer layer;
  u32 parts, outputs;
} SumParams;

KERNEL void sum_parts(GLOBAL T* out, GLOBAL const V* RESTRICT parts, GLOBAL const T* bias, SumParams p) {
  const Layer* l = &p.layer;
  u32 image = global_id();
  if (image >= p.outputs) return;
  u32 x = peel(&image, l->x.places), y = peel(&image, l->y.places), channel = peel(&image, l->channels);
  V sum = sum_of_parts(parts + global_id(), p.outputs, p.parts) + bias_of(bias, l, channel);
  activate(&sum, 1, l->activation);
  out[l->out.offset + offset_in(l->out, image, channel, y, x)] = narrow(sum);
}
