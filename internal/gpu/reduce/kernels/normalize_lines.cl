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
  Scaling s = scaling_of(own, line, &p.formula);
  EACH_HELD(tile, held[i] = (held[i] - s.shift) * s.factor);
#if FAMILY == NORM
  weigh_tile(held, tile, scale + p.scale + task.start, false);
  if (bias) weigh_tile(held, tile, bias + p.bias + task.start, true);
#endif
  store_tile(dst, p.lines.step[DST], held, tile);
}
