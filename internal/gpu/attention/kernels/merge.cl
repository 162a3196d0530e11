// Joins the partials of split keys. A team takes one element of the output, and its members share out the splits.

#include "cascade.h"
#include "softmax.h"
#include "team.h"

#define TEAM LESSER(GROUP_SIZE, 8)  // attention.go knows this too

enum { PLAIN, SCALED, WEIGHTS, SUMS };  // the arguments of safe_average

DEFINE_CASCADE(Wide, SUMS)

KERNEL void merge(GLOBAL Element* RESTRICT out, GLOBAL const Wide* RESTRICT partials, Params p) {
  SHARED Wide scratch[TEAM_SCRATCH(SUMS)];
  u32 teams = GROUP_SIZE / TEAM, row_groups = (p.out.columns + teams - 1) / teams, rows_before = group_id() / row_groups;
  i32 row = rows_before % p.rows, member = local_id() % TEAM;
  i32 column = group_id() % row_groups * teams + local_id() / TEAM;
  Task t;
  set_unit(&t, &p, rows_before / p.rows);

  Wide peak = -INFINITY, sums[SUMS] = {0};
  for (t.split = member; t.split < p.splits.value; t.split += TEAM) peak = fmax(peak, partials[partial_offset(&p, &t, row)]);
  combine_in_team(&peak, 1, true, TEAM, scratch);
  Cascade earlier = {0};
  NO_UNROLL for (t.split = member; t.split < p.splits.value; t.split += TEAM) {
    GLOBAL const Wide* partial = partials + partial_offset(&p, &t, row);
    Wide weight = weight_of(partial[0] - base_of(peak)) * partial[1], value = partial[PARTIAL_SUMS + min(column, p.out.columns - 1)];
    sums[PLAIN] += weight * value;
    sums[SCALED] += weight * scale_down(value);
    sums[WEIGHTS] += weight;
    if (t.split / TEAM % ACCUM_LENGTH == ACCUM_LENGTH - 1) cascade_push(&earlier, sums);
  }
  cascade_finish(&earlier, sums);
  group_barrier();
  combine_in_team(sums, SUMS, false, TEAM, scratch);
  if (member == 0 && column < p.out.columns) {
    out[row_offset(&p.out, &p, &t, row) + column * p.out.column] = narrow(safe_average(sums[PLAIN], sums[SCALED], sums[WEIGHTS]));
  }
}
