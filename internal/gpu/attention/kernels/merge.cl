// Joins the partials of split keys. A team takes one element of the output, and its members share out the splits.

#include "softmax.h"
#include "team.h"

#define TEAM LESSER(GROUP_SIZE, 8)  // attention.go knows this too

KERNEL void merge(GLOBAL Element* RESTRICT out, GLOBAL const Wide* RESTRICT partials, Params p) {
  SHARED Wide scratch[TEAM_SCRATCH(2)];
  u32 teams = GROUP_SIZE / TEAM, row_groups = (p.out.columns + teams - 1) / teams, rows_before = group_id() / row_groups;
  i32 row = rows_before % p.rows, member = local_id() % TEAM;
  i32 column = group_id() % row_groups * teams + local_id() / TEAM;
  Task t;
  set_unit(&t, &p, rows_before / p.rows);

  Summary s = {-INFINITY, 0, 0};
  for (t.split = member; t.split < p.splits.value; t.split += TEAM) {
    GLOBAL const Wide* partial = partials + partial_offset(&p, &t, row);
    absorb(&s, partial[0], partial[1], partial[PARTIAL_SUMS + min(column, p.out.columns - 1)]);
  }
  Wide peak = s.peak;
  combine_in_team(&peak, 1, true, TEAM, scratch);
  Wide share = weight_of(s.peak - base_of(peak)), sum_and_total[2] = {s.sum * share, s.total * share};
  group_barrier();
  combine_in_team(sum_and_total, 2, false, TEAM, scratch);
  if (member == 0 && column < p.out.columns) {
    out[row_offset(&p.out, &p, &t, row) + column * p.out.column] = narrow(average(sum_and_total[0], sum_and_total[1]));
  }
}
