// Joins the partials of split keys, in order. A group takes one row.

#include "softmax.h"

// Partials are read in batches, so that their loads overlap.
#define BATCH 8

KERNEL void merge(GLOBAL Element* RESTRICT out, GLOBAL const Wide* RESTRICT partials, Params p) {
  Task t;
  set_unit(&t, &p, group_id() / p.rows);
  t.split = 0;
  i32 row = group_id() % p.rows, splits = p.splits.value;
  GLOBAL const Wide* first = partials + partial_offset(&p, &t, row);
  for (i32 column = local_id(); column < p.out.columns; column += GROUP_SIZE) {
    Summary s = {-INFINITY, 0, 0};
    for (i32 split = 0; split < splits; split += BATCH) {
      Summary part[BATCH];
      UNROLL for (int i = 0; i < BATCH; i++) {
        GLOBAL const Wide* partial = first + (i64)min(split + i, splits - 1) * (PARTIAL_SUMS + p.out.columns);
        part[i].peak = partial[0], part[i].total = partial[1], part[i].sum = partial[PARTIAL_SUMS + column];
      }
      UNROLL for (int i = 0; i < BATCH; i++) {
        if (split + i < splits) absorb(&s, part[i].peak, part[i].total, part[i].sum);
      }
    }
    out[row_offset(&p.out, &p, &t, row) + column * p.out.column] = narrow(average(s.sum, s.total));
  }
}
