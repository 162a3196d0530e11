// A team runs along its chunk: by vectors if that is contiguous, and otherwise by elements.

#include "fold_op.h"

typedef struct {
  Lines lines;
  Rule rule;
} RowsParams;

INLINE Accumulator fold_vectors(GLOBAL const Element* chunk, Cover cover, Team team, const Rule* rule) {
  Accumulator total = nothing(rule);
  NO_UNROLL for (u32 first = team.lane; first < cover.vectors; first += DEPTH * team.lanes) {
    Vector held[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 vector = first + i * team.lanes;
      held[i] = splat((Bits)rule->blank);
      if (vector < cover.vectors) held[i] = load_vector(chunk + vector_place(cover, vector));
    }
    UNROLL for (int i = 0; i < DEPTH; i++) {
      Vector v = flipped_vector(held[i], rule);
      Bits lanes[LANES];
      UNROLL for (int j = 0; j < LANES; j++) lanes[j] = lane_of(v, j);
      total = join(total, join_elements(lanes, LANES, vector_place(cover, first + i * team.lanes), rule));
    }
  }
  return total;
}

INLINE Accumulator fold_edges(GLOBAL const Element* chunk, i64 step, Cover cover, Team team, const Rule* rule) {
  Accumulator total = nothing(rule);
  NO_UNROLL for (u32 first = team.lane; first < cover.edges; first += DEPTH * team.lanes) {
    Accumulator held[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 edge = first + i * team.lanes, place = edge_place(cover, edge);
      held[i] = lift(flipped(edge < cover.edges ? chunk[place * step] : (Bits)rule->blank, rule), place, rule);
    }
    total = join(total, join_all(held, DEPTH));
  }
  return total;
}

KERNEL void fold_rows(FOLD_POINTERS, RowsParams p) {
  SHARED Accumulator scratch[FOLD_SCRATCH];
  Team team = find_team(p.lines.lane_bits, 0);
  Task task = find_task(team.task, &p.lines);
  Origin origin = {task.start, chunk_at(&task, &p.lines, SRC), p.lines.step[SRC]};
  GLOBAL const Element* chunk = src + origin.at;
  Cover cover = {0, 0, task.length};
  if (origin.step == 1) cover = cover_run(chunk, task.length);
  Accumulator total = fold_vectors(chunk, cover, team, &p.rule);
  total = merge(total, fold_edges(chunk, origin.step, cover, team, &p.rule));
  total = merge_team(total, team.lanes, scratch);
  if (team.lane == 0 && task.length > 0) store_result(dst, places, src_places, result_at(&task, &p.lines), total, origin, &p.rule);
}

#if OP < GREATEST
// fold_partials is fold_rows for a source of the Accumulators that an earlier pass has stored.
KERNEL void fold_partials(FOLD_POINTERS, RowsParams p) {
  SHARED Accumulator scratch[FOLD_SCRATCH];
  Team team = find_team(p.lines.lane_bits, 0);
  Task task = find_task(team.task, &p.lines);
  Origin origin = {task.start, chunk_at(&task, &p.lines, SRC), p.lines.step[SRC]};
  Accumulator total = nothing(&p.rule);
  NO_UNROLL for (u32 first = team.lane; first < task.length; first += DEPTH * team.lanes) {
    Accumulator held[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 place = first + i * team.lanes;
      held[i] = nothing(&p.rule);
      if (place < task.length) held[i] = ((GLOBAL const Accumulator*)src)[origin.at + place * origin.step];
    }
    total = join(total, join_all(held, DEPTH));
  }
  total = merge_team(total, team.lanes, scratch);
  if (team.lane == 0 && task.length > 0) store_result(dst, places, src_places, result_at(&task, &p.lines), total, origin, &p.rule);
}
#endif
