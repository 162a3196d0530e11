#include "sums.h"

// add_parts finishes a product whose k was cut. It adds the parts in order, so every run gives the same bits.
KERNEL void add_parts(OPERANDS, Product p) {
  u32 batch = global_id(), column = peel(&batch, p.across), row = peel(&batch, p.down);
  if (batch >= p.batches.value) return;
  Wide sum = 0;
  for (u32 part = 0; part < p.parts; part++) sum += partial[partial_offset(&p, part * p.batches.value + batch, row, column)];
  finish(out + block_at(&p, batch, row, column).out, bias, &p, row, column, &sum, 1);
}
