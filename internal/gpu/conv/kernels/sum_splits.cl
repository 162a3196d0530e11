// The end of a convolution whose sums were split. A work-item makes one output.

#include "cascade.h"
#include "finish.h"

DEFINE_SUM_OF_SPLITS(V)

typedef struct {
  Layer layer;
  u32 splits, outputs;
} SumParams;

KERNEL void sum_splits(GLOBAL T* out, GLOBAL const V* RESTRICT splits, GLOBAL const T* bias, GLOBAL const T* residual, SumParams p) {
  const Layer* l = &p.layer;
  u32 image = global_id();
  if (image >= p.outputs) return;
  u32 x = divmod(&image, l->x.places), y = divmod(&image, l->y.places), channel = divmod(&image, l->channels);
  V sum = sum_of_splits(splits + global_id(), p.outputs, p.splits) + bias_of(bias, l, channel);
  i32 offset = offset_in(l->out, image, channel, y, x);
  if (residual) sum += widen(residual[l->residual + offset]);
  activate(&sum, 1, l->activation);
  out[l->out.offset + offset] = narrow(sum);
}
