// Softmax and the norms. A team holds its chunk in registers, summarises it, and writes the results.
//
// A line that is one chunk is read once. A longer one is read twice, which makes half as much traffic again:
// one launch stores each chunk's summary, merge_summaries joins those, and a second launch writes the results.

#include "normalize.h"

INLINE void store_piece(GLOBAL Element* dst, i64 step, u32 place, const Wide* held, int count, Finish f, bool aligned) {
  Wide results[LANES];
  finish_piece(results, place, held, count, f, aligned);
  if (count > 1) {
    store_vector(dst + place, narrow_all(results));
  } else {
    dst[place * step] = narrow(results[0]);
  }
}

KERNEL void normalize_lines(NORMALIZE_POINTERS, NormalizeParams p) {
  SHARED Scratch scratch;
  Team team = find_team(p.lines.lane_bits, CONTIGUOUS ? 0 : p.lines.spacing_bits);
  Task task = find_task(team.task, &p.lines);
  dst += chunk_at(&task, &p.lines, DST);
  Tile tile = find_tile(dst, task.length, team);
  Wide held[HELD];
  load_tile(held, tile, src + chunk_at(&task, &p.lines, SRC), p.lines.step[SRC]);

  Summary own = summarize(held, tile, task.length, &p.formula, &scratch), line = own;
  if (p.stage == SUMMARIZE) {
    if (team.lane == 0 && task.length > 0) summaries[team.task] = own;
    return;
  }
  if (p.stage == APPLY) line = summaries[task.line];
  Finish finish = {scaling_of(own, line, &p.formula), scale + p.scale + task.start, bias + p.bias + task.start, bias != 0};
  bool aligned = (misalignment(finish.scale + tile.first) | (bias ? misalignment(finish.bias + tile.first) : 0)) == 0;
  EACH_PIECE(tile, store_piece(dst, p.lines.step[DST], piece_place(tile, piece), held + piece * PIECE, PIECE, finish, aligned));
  if (CONTIGUOUS && tile.has_edge) store_piece(dst, 1, tile.edge, held + HELD - 1, 1, finish, false);
}
