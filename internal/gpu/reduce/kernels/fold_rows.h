// A subgroup runs along its chunk: by vectors if that is contiguous, and otherwise by elements.

#include "fold_op.h"

typedef struct {
  Lines lines;
  Rule rule;
} RowsParams;

INLINE Accumulator fold_vectors(GLOBAL const Element* chunk, Cover cover, Subgroup subgroup, const Rule* rule) {
  Accumulator total = nothing(rule);
  NO_UNROLL for (u32 first = subgroup.lane; first < cover.vectors; first += DEPTH * subgroup.lanes) {
    Vector held[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 vector = first + i * subgroup.lanes;
      held[i] = splat((Bits)rule->identity);
      if (vector < cover.vectors) held[i] = load_vector(chunk + vector_place(cover, vector));
    }
    UNROLL for (int i = 0; i < DEPTH; i++) {
      Vector v = flipped_vector(held[i], rule);
      Bits lanes[LANES];
      UNROLL for (int j = 0; j < LANES; j++) lanes[j] = lane_of(v, j);
      total = join(total, join_elements(lanes, LANES, vector_place(cover, first + i * subgroup.lanes), rule));
    }
  }
  return total;
}

// fold_edges reads one element at a time. If partials, which is a constant, src holds an earlier pass's Accumulators.
INLINE Accumulator fold_edges(GLOBAL const Element* src, Origin origin, Cover cover, Subgroup subgroup, const Rule* rule, bool partials) {
  Accumulator total = nothing(rule);
  NO_UNROLL for (u32 first = subgroup.lane; first < cover.edges; first += DEPTH * subgroup.lanes) {
    Accumulator held[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 edge = first + i * subgroup.lanes, index = edge_place(cover, edge);
      i64 at = origin.at + index * origin.step;
      held[i] = lift(flipped(!partials && edge < cover.edges ? src[at] : (Bits)rule->identity, rule), index, rule);
      if (partials && edge < cover.edges) held[i] = ((GLOBAL const Accumulator*)src)[at];
    }
    total = join(total, join_all(held, DEPTH));
  }
  return total;
}

INLINE void fold_chunk(FOLD_POINTERS, const RowsParams* p, bool partials, LOCAL Accumulator* scratch) {
  Subgroup subgroup = find_subgroup(p->lines.lane_bits, 0);
  Task task = find_task(subgroup.task, &p->lines);
  Origin origin = {task.start, chunk_at(&task, &p->lines, SRC), p->lines.step[SRC]};
  Cover cover = {0, 0, task.length};
  if (!partials && origin.step == 1) cover = cover_run(src + origin.at, task.length);
  Accumulator total = fold_vectors(src + origin.at, cover, subgroup, &p->rule);
  total = merge(total, fold_edges(src, origin, cover, subgroup, &p->rule, partials));
  total = merge_subgroup(total, subgroup.lanes, scratch);
  if (subgroup.lane == 0 && task.length > 0) store_result(dst, indices, src_indices, result_at(&task, &p->lines), total, origin, &p->rule);
}

KERNEL void fold_rows(FOLD_POINTERS, RowsParams p) {
  SHARED Accumulator scratch[FOLD_SCRATCH];
  fold_chunk(dst, src, indices, src_indices, &p, false, scratch);
}

#if OP < MAX
KERNEL void fold_partials(FOLD_POINTERS, RowsParams p) {
  SHARED Accumulator scratch[FOLD_SCRATCH];
  fold_chunk(dst, src, indices, src_indices, &p, true, scratch);
}
#endif
