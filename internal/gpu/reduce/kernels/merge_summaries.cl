// Joins the summaries in each chunk of each line into one, which is stored by the task's number.

#include "summary.h"

DEFINE_TEAM_FOLD(team_summary, Summary, merge_summary)

KERNEL void merge_summaries(GLOBAL Summary* RESTRICT dst, GLOBAL const Summary* RESTRICT src, Lines lines) {
  SHARED Summary scratch[TEAM_SCRATCH];
  Team team = find_team(lines.lane_bits, lines.spacing_bits);
  Task task = find_task(team.task, &lines);
  src += chunk_at(&task, &lines, SRC);
  Summary s = empty_summary();
  NO_UNROLL for (u32 i = team.lane; i < task.length; i += team.lanes) s = merge_summary(s, src[i * lines.step[SRC]]);
  s = team_summary(s, team, scratch);
  if (team.lane == 0 && task.length > 0) dst[team.task] = s;
}
