// Running sums along LANES lines that lie side by side, so that each step along them is an aligned vector.
// A work-item takes a chunk alone, DEPTH steps at a time. It has the stages of scan.cl, and a total for each line.

#include "scan.h"

KERNEL void scan_columns(SCAN_POINTERS, ScanParams p) {
  const Lines* lines = &p.lines;
  Task task = find_task(global_id(), lines);
  if (task.length == 0) return;
  dst += chunk_at(&task, lines, DST);
  src += chunk_at(&task, lines, SRC);
  u64 entry = (u64)global_id() * LANES;
  Wide of_rounds[LANES] = {0};
  Carry carry[LANES] = {{0}};
  if (p.stage == APPLY) {
    UNROLL for (int j = 0; j < LANES; j++) carry[j] = load_carry(totals, carries, entry + j, (u64)lines->count.value * LANES, task.chunk);
  }
  NO_UNROLL for (i32 left = task.length; left > 0; left -= DEPTH) {
    Vector held[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++, src += lines->step[SRC]) {
      held[i] = zero_vector();
      if (i < left) held[i] = WIDENS ? load_source(src, 0, LANES) : vector_of(load16(src));
    }
    Wide of_steps[LANES] = {0};
    UNROLL for (int i = 0; i < DEPTH; i++, dst += lines->step[DST]) {
      Wide results[LANES];
      UNROLL for (int j = 0; j < LANES; j++) results[j] = add_carry(of_rounds[j] + (of_steps[j] += term_of(held[i], j, &p)), carry[j]);
      if (p.stage != SUMMARIZE && i < left) store_vector(dst, narrow_all(results));
    }
    UNROLL for (int j = 0; j < LANES; j++) of_rounds[j] += of_steps[j];
  }
  if (p.stage == SUMMARIZE) {
    UNROLL for (int j = 0; j < LANES; j++) totals[entry + j] = of_rounds[j];
  }
}
