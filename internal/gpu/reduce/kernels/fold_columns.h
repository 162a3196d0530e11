// A subgroup runs down LANES lines that lie side by side in the source, and its work-items take turns at the rows.

#include "bytes.h"
#include "fold_op.h"

typedef struct {
  Lines lines;  // each stands for a whole row of columns
  Rule rule;
  i64 src_low, src_high;  // the source lies between these
  i64 dst_stride;         // from one column to the next
  u32 columns;
  Divisor slots;  // vectors in a row
} ColumnsParams;

// load_rows reads the first count of DEPTH vectors that are step apart, at any alignment.
// It may read what lies beside them, but nothing outside the source.
INLINE void load_rows(Vector* held, GLOBAL const Element* src, i64 at, i64 step, u32 count, const ColumnsParams* p) {
  i64 last = at + (i64)(min(count, (u32)DEPTH) - 1) * step;
  i32 overhang = misalignment(src + at) == 0 && step % LANES == 0 ? 0 : LANES;
  if (LESSER(at, last) - overhang < p->src_low || GREATER(at, last) + LANES + overhang > p->src_high) {
    UNROLL for (int i = 0; i < DEPTH; i++) {
      if (i < count) held[i] = load_lanes(src + at + i * step, 0, (i32)LESSER(p->src_high - (at + i * step), (i64)LANES));
    }
  } else if (overhang == 0) {
    UNROLL for (int i = 0; i < DEPTH; i++) {
      if (i < count) held[i] = load_vector(src + at + i * step);
    }
  } else {
    uint4 halves[DEPTH][2];
    UNROLL for (int i = 0; i < DEPTH; i++) {
      GLOBAL const u8* row = (GLOBAL const u8*)(src + (i < count ? at + i * step : at));
      UNROLL for (int h = 0; h < 2; h++) halves[i][h] = load16(row - misalignment(row) + 16 * h);
    }
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 skip = misalignment(src + at + i * step) & -WIDTH;
      if (i < count) held[i] = vector_of(realign(halves[i][0], halves[i][1], skip));
    }
  }
}

KERNEL void fold_columns(FOLD_POINTERS, ColumnsParams p) {
  SHARED Accumulator of_lanes[LANES][GROUP_SIZE];
  Subgroup subgroup = find_subgroup(p.lines.lane_bits, p.lines.spacing_bits);
  u32 number = subgroup.task, column = divmod(&number, p.slots) * LANES;
  Task task = find_task(number, &p.lines);
  Origin origin = {task.start, chunk_at(&task, &p.lines, SRC) + column, p.lines.step[SRC]};
  Accumulator totals[LANES];
  UNROLL for (int j = 0; j < LANES; j++) totals[j] = nothing(&p.rule);
  NO_UNROLL for (u32 row = subgroup.lane * DEPTH; row < task.length; row += subgroup.lanes * DEPTH) {
    Vector held[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) held[i] = splat((Bits)p.rule.identity);
    load_rows(held, src, origin.at + row * origin.step, origin.step, task.length - row, &p);
    UNROLL for (int j = 0; j < LANES; j++) {
      Bits down[DEPTH];
      UNROLL for (int i = 0; i < DEPTH; i++) down[i] = lane_of(flipped_vector(held[i], &p.rule), j);
      totals[j] = join(totals[j], join_elements(down, DEPTH, row, &p.rule));
    }
  }

  i64 at = result_at(&task, &p.lines) + column * p.dst_stride;
  u32 count = task.length > 0 ? min(p.columns - column, (u32)LANES) : 0;
#if OP != ARGMAX && !WIDENS
  if (subgroup.lanes == 1 && count == LANES && p.dst_stride == 1 && !p.rule.partial && misalignment(dst + at) == 0) {
    Wide results[LANES];
    UNROLL for (int j = 0; j < LANES; j++) results[j] = value_of(totals[j], &p.rule);
    store_vector(dst + at, flipped_vector(narrow_all(results), &p.rule));
    count = 0;
  }
#endif
  if (count > 0) {
    UNROLL for (int j = 0; j < LANES; j++) of_lanes[j][local_id()] = totals[j];
  }
  group_barrier();
  // Now the work-items take turns at the columns.
  NO_UNROLL for (u32 j = subgroup.lane; j < count; j += subgroup.lanes) {
    LOCAL const Accumulator* first = &of_lanes[j][local_id() & (subgroup.spacing - 1)];
    Accumulator total = *first;
    NO_UNROLL for (u32 lane = 1; lane < subgroup.lanes; lane++) total = merge(total, first[lane * subgroup.spacing]);
    Origin own = {origin.start, origin.at + j, origin.step};
    store_result(dst, indices, src_indices, at + j * p.dst_stride, total, own, &p.rule);
  }
}
