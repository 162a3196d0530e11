// Joins the summaries in each chunk of each line into one, which is stored by the task's number.

#include "summary.h"

DEFINE_SUBGROUP_FOLD(subgroup_summary, Summary, merge_summary)

KERNEL void merge_summaries(GLOBAL Summary* RESTRICT dst, GLOBAL const Summary* RESTRICT src, Lines lines) {
  SHARED Summary scratch[SUBGROUP_SCRATCH];
  Subgroup subgroup = find_subgroup(lines.lane_bits, lines.spacing_bits);
  Task task = find_task(subgroup.task, &lines);
  src += chunk_at(&task, &lines, SRC);
  Summary s = empty_summary();
  NO_UNROLL for (u32 i = subgroup.lane; i < task.length; i += subgroup.lanes) s = merge_summary(s, src[i * lines.step[SRC]]);
  s = subgroup_summary(s, subgroup, scratch);
  if (subgroup.lane == 0 && task.length > 0) dst[subgroup.task] = s;
}
