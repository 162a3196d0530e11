// Joins the partials of split keys. A subgroup takes one element of the output, and its work-items divide the splits.

#include "cascade.h"
#include "softmax.h"
#include "subgroup.h"

#define SUBGROUP LESSER(GROUP_SIZE, 8)  // attention.go knows this too

enum { PLAIN, SCALED, WEIGHTS, SUMS };  // the arguments of safe_average

DEFINE_CASCADE(Wide, SUMS)

KERNEL void merge(GLOBAL Element* RESTRICT out, GLOBAL const Wide* RESTRICT partials, Params p) {
  SHARED Wide scratch[SUBGROUP_SCRATCH(SUMS)];
  u32 subgroups = GROUP_SIZE / SUBGROUP, row_groups = (p.out.columns + subgroups - 1) / subgroups, rows_before = group_id() / row_groups;
  i32 row = rows_before % p.rows, lane = local_id() % SUBGROUP;
  i32 column = group_id() % row_groups * subgroups + local_id() / SUBGROUP;
  Task t;
  set_unit(&t, &p, rows_before / p.rows);

  Wide peak = -INFINITY, sums[SUMS] = {0};
  for (t.split = lane; t.split < p.splits.value; t.split += SUBGROUP) peak = fmax(peak, partials[partial_offset(&p, &t, row)]);
  combine_in_subgroup(&peak, 1, true, SUBGROUP, scratch);
  Cascade earlier = {0};
  NO_UNROLL for (t.split = lane; t.split < p.splits.value; t.split += SUBGROUP) {
    GLOBAL const Wide* partial = partials + partial_offset(&p, &t, row);
    Wide weight = weight_of(partial[0] - base_of(peak)) * partial[1], value = partial[PARTIAL_SUMS + min(column, p.out.columns - 1)];
    sums[PLAIN] += weight * value;
    sums[SCALED] += weight * scale_down(value);
    sums[WEIGHTS] += weight;
    if (t.split / SUBGROUP % ACCUM_LENGTH == ACCUM_LENGTH - 1) cascade_push(&earlier, sums);
  }
  cascade_finish(&earlier, sums);
  group_barrier();
  combine_in_subgroup(sums, SUMS, false, SUBGROUP, scratch);
  if (lane == 0 && column < p.out.columns) {
    out[row_offset(&p.out, &p, &t, row) + column * p.out.column] = narrow(safe_average(sums[PLAIN], sums[SCALED], sums[WEIGHTS]));
  }
}
