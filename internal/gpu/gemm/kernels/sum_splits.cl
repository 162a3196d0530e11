#include "sums.h"
#include "cascade.h"

DEFINE_SUM_OF_SPLITS(Wide)

// sum_splits finishes a product whose k was split.
KERNEL void sum_splits(OPERANDS, Product p) {
  u32 item = product_group(&p) * GROUP_SIZE + local_id();
  u32 batch = item, column = divmod(&batch, p.across), row = divmod(&batch, p.down);
  if (batch >= p.batches.value) return;
  Wide sum = sum_of_splits(partial + item, partial_offset(&p, p.batches.value, 0, 0), p.splits);
  finish(out, bias, other, &p, block_at(&p, batch, row, column).out, row, column, &sum, 1);
}
