// Softmax and the norms. A team holds its chunk in registers, summarises it, and writes the results.
//
// A line that is one chunk is read once. A longer one is read twice, which makes half as much traffic again:
// one launch stores each chunk's summary, merge_summaries joins those, and a second launch writes the results.

#include "tile.h"
#include "summary.h"

#define WHOLE 0
#define SUMMARIZE 1
#define APPLY 2

typedef struct {
  Lines lines;
  Formula formula;
  i64 scale, bias;  // where each starts
  u32 stage, unused;
} NormalizeParams;

// A Finish turns what a work-item holds into results. Only norms have a scale, and perhaps a bias.
typedef struct {
  Scaling scaling;
  GLOBAL const Element *scale, *bias;
  bool has_bias;
} Finish;

// store_piece writes count results, which is 1 or LANES. aligned speaks of the scale and the bias.
INLINE void store_piece(GLOBAL Element* dst, i64 step, u32 place, const Wide* held, int count, Finish f, bool aligned) {
  Wide results[LANES];
  UNROLL for (int j = 0; j < count; j++) results[j] = held[j] * f.scaling.factor + f.scaling.offset;
#if FAMILY == NORM
  Vector scale, bias = splat((Bits)1 << (8 * WIDTH - 1));  // adding -0 changes nothing
  if (count > 1 && aligned) {
    scale = load_vector(f.scale + place);
    if (f.has_bias) bias = load_vector(f.bias + place);
  } else {
    scale = load_lanes(f.scale + place, 0, count);
    if (f.has_bias) bias = load_lanes(f.bias + place, 0, count);
  }
  UNROLL for (int j = 0; j < count; j++) results[j] = results[j] * widen(lane_of(scale, j)) + widen(lane_of(bias, j));
#endif
  if (count > 1) {
    store_vector(dst + place, narrow_all(results));
  } else {
    dst[place * step] = narrow(results[0]);
  }
}

// dst may be the very same view as src.
KERNEL void normalize_lines(GLOBAL Element* dst, GLOBAL const Element* src, GLOBAL const Element* RESTRICT scale,
                            GLOBAL const Element* RESTRICT bias, GLOBAL Summary* RESTRICT summaries, NormalizeParams p) {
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
