// Softmax and the norms. A subgroup holds its chunk in registers, summarises it, and writes the results.
//
// A line that is one chunk is read once. One that not even normalize_spread can hold is read twice:
// one launch stores each chunk's summary, merge_summaries joins those, and a second launch writes the results.

#include "normalize.h"
#include "prefetch_weights.h"

KERNEL void normalize_lines(NORMALIZE_POINTERS, NormalizeParams p) {
  SHARED Scratch scratch;
  Subgroup subgroup = find_subgroup(p.lines.lane_bits, CONTIGUOUS ? 0 : p.lines.spacing_bits);
  Task task = find_task(subgroup.task, &p.lines);
  dst += chunk_at(&task, &p.lines, DST);
  Tile tile = find_tile(dst, task.length, subgroup);
  prefetch_weights(scale, bias, tile, task.start, &p);
  Wide held[HELD];
  load_tile(held, tile, src + chunk_at(&task, &p.lines, SRC), p.lines.step[SRC]);

  Summary own = summarize(held, tile, task.length, &p.formula, &scratch), line = own;
  if (p.stage == SUMMARIZE) {
    if (subgroup.lane == 0 && task.length > 0) summaries[subgroup.task] = own;
    return;
  }
  if (p.stage == APPLY) line = summaries[task.line];
  store_tile(dst, held, tile, scaling_of(own, line, &p.formula), scale, bias, task.start, &p);
}
