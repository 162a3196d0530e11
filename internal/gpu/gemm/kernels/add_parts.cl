#include "sums.h"
#include "cascade.h"

DEFINE_SUM_OF_PARTS(Wide)

// add_parts finishes a product whose k was cut.
KERNEL void add_parts(OPERANDS, Product p) {
  u32 batch = global_id(), column = peel(&batch, p.across), row = peel(&batch, p.down);
  if (batch >= p.batches.value) return;
  Wide sum = sum_of_parts(partial + global_id(), partial_offset(&p, p.batches.value, 0, 0), p.parts);
  finish(out + block_at(&p, batch, row, column).out, bias, &p, row, column, &sum, 1);
}
