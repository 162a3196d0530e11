// Joins the partials of split keys. A subgroup takes one element of the output, and its work-items divide the splits.

#include "cascade.h"
#include "pages.h"
#include "softmax.h"
#include "subgroup.h"

#define SUBGROUP LESSER(GROUP_SIZE, 8)  // attention.go knows this too
#define SUBGROUPS (GROUP_SIZE / SUBGROUP)

enum { PLAIN, SCALED, WEIGHTS, SUMS };  // the arguments of safe_average

DEFINE_CASCADE(Wide, SUMS)

// A row is merged in runs of SUBGROUPS columns.
INLINE u32 runs_in_row(const Params* p) { return (p->out.columns + SUBGROUPS - 1) / SUBGROUPS; }

INLINE void merge_run(GLOBAL Element* out, GLOBAL const Wide* partials, const Params* p, Task t, i32 row, i32 run, LOCAL Wide* scratch) {
  i32 lane = local_id() % SUBGROUP, column = run * SUBGROUPS + local_id() / SUBGROUP;
  Wide peak = -INFINITY, sums[SUMS] = {0};
  for (t.split = lane; t.split < t.splits; t.split += SUBGROUP) peak = fmax(peak, partials[partial_offset(p, &t, row)]);
  combine_in_subgroup(&peak, 1, true, SUBGROUP, scratch);
  Cascade earlier = {0};
  NO_UNROLL for (t.split = lane; t.split < t.splits; t.split += SUBGROUP) {
    GLOBAL const Wide* partial = partials + partial_offset(p, &t, row);
    Wide weight = weight_of(partial[0] - base_of(peak)) * partial[1], value = partial[PARTIAL_SUMS + min(column, p->out.columns - 1)];
    sums[PLAIN] += weight * value;
    sums[SCALED] += weight * scale_down(value);
    sums[WEIGHTS] += weight;
    if (t.split / SUBGROUP % ACCUM_LENGTH == ACCUM_LENGTH - 1) cascade_push(&earlier, sums);
  }
  cascade_finish(&earlier, sums);
  group_barrier();
  combine_in_subgroup(sums, SUMS, false, SUBGROUP, scratch);
  if (lane == 0 && column < p->out.columns) {
    set_element(out, &p->out, row_offset(&p->out, p, &t, row) + column * p->out.column, safe_average(sums[PLAIN], sums[SCALED], sums[WEIGHTS]));
  }
}

#if PAGED
// p.slices groups share the runs of a query. A sequence that used one split has its output already.
KERNEL void merge(GLOBAL Element* RESTRICT out, GLOBAL const Wide* RESTRICT partials, TABLES, Params p) {
  SHARED Wide scratch[SUBGROUP_SCRATCH(SUMS)];
  u32 query = group_id(), first = divmod(&query, p.slices), runs = runs_in_row(&p);
  Task t;
  t.splits = splits_of(&p, find_sequence(pages, starts, lengths, &p, query, 0).length);
  u32 end = t.splits > 1 ? p.key_heads.value * p.gqa_ratio.value * runs : 0;
  NO_UNROLL for (u32 n = first; n < end; n += p.slices.value) {
    u32 head = n / runs, row = query * p.gqa_ratio.value + divmod(&head, p.gqa_ratio);
    set_unit(&t, &p, head);
    merge_run(out, partials, &p, t, row, n % runs, scratch);
    group_barrier();
  }
}
#else
KERNEL void merge(GLOBAL Element* RESTRICT out, GLOBAL const Wide* RESTRICT partials, Params p) {
  SHARED Wide scratch[SUBGROUP_SCRATCH(SUMS)];
  u32 runs = runs_in_row(&p), rows_before = group_id() / runs;
  Task t;
  t.splits = p.splits.value;
  set_unit(&t, &p, rows_before / p.rows);
  merge_run(out, partials, &p, t, rows_before % p.rows, group_id() % runs, scratch);
}
#endif
