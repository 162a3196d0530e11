// Softmax along LANES lines that lie side by side, so that each step along them is an aligned vector.
// It has the stages of normalize_lines.cl, and a summary for each line.

#include "normalize.h"

#define HEIGHT (CAPACITY / LANES)  // the steps that a work-item holds

typedef struct { Wide at[LANES]; } Step;

INLINE Step max_steps(Step a, Step b) {
  UNROLL for (int j = 0; j < LANES; j++) a.at[j] = fmax(a.at[j], b.at[j]);
  return a;
}

INLINE Step add_steps(Step a, Step b) {
  UNROLL for (int j = 0; j < LANES; j++) a.at[j] += b.at[j];
  return a;
}

DEFINE_SUBGROUP_FOLD(subgroup_max_steps, Step, max_steps)
DEFINE_SUBGROUP_FOLD(subgroup_add_steps, Step, add_steps)

KERNEL void softmax_columns(NORMALIZE_POINTERS, NormalizeParams p) {
  SHARED Step scratch[SUBGROUP_SCRATCH] ALIGNED(16);
  Subgroup subgroup = find_subgroup(p.lines.lane_bits, p.lines.spacing_bits);
  Task task = find_task(subgroup.task, &p.lines);
  src += chunk_at(&task, &p.lines, SRC) + subgroup.lane * p.lines.step[SRC];
  dst += chunk_at(&task, &p.lines, DST) + subgroup.lane * p.lines.step[DST];
  u32 steps = find_tile(dst, task.length, subgroup).pieces;

  // A step past the end is -Inf, which changes no summary.
  Vector raw[HEIGHT];
  UNROLL for (int i = 0; i < HEIGHT; i++, src += subgroup.lanes * p.lines.step[SRC]) {
    raw[i] = splat(narrow(-INFINITY));
    if (i < steps) raw[i] = load_vector(src);
  }
  Step held[HEIGHT], greatest, total;
  UNROLL for (int j = 0; j < LANES; j++) {
    greatest.at[j] = LEAST_FINITE;
    UNROLL for (int i = 0; i < HEIGHT; i++) greatest.at[j] = fmax(greatest.at[j], held[i].at[j] = widen(lane_of(raw[i], j)));
  }
  greatest = subgroup_max_steps(greatest, subgroup, scratch);
  UNROLL for (int j = 0; j < LANES; j++) {
    total.at[j] = 0;
    UNROLL for (int i = 0; i < HEIGHT; i++) {
      Wide below = held[i].at[j] - greatest.at[j], e = scaled_exp(below);
      total.at[j] += e;
      held[i].at[j] = p.formula.variant ? below : e;
    }
  }
  total = subgroup_add_steps(total, subgroup, scratch);

  Scaling scalings[LANES];
  UNROLL for (int j = 0; j < LANES; j++) {
    Summary own = {greatest.at[j], total.at[j] / EXP_SCALE}, line = own;
    if (p.stage == SUMMARIZE && subgroup.lane == 0 && task.length > 0) summaries[(u64)subgroup.task * LANES + j] = own;
    if (p.stage == APPLY) line = summaries[(u64)task.line * LANES + j];
    scalings[j] = scaling_of(own, line, &p.formula);
  }
  if (p.stage == SUMMARIZE) return;
  UNROLL for (int i = 0; i < HEIGHT; i++, dst += subgroup.lanes * p.lines.step[DST]) {
    UNROLL for (int j = 0; j < LANES; j++) held[i].at[j] = held[i].at[j] * scalings[j].factor + scalings[j].offset;
    if (i < steps) store_vector(dst, narrow_all(held[i].at));
  }
}
