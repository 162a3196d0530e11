// A norm of the sum of two dense arrays, whose lines are one chunk each. The sum is stored too, if that is wanted.
// A work-item reads all its elements before it writes any, so either input may be either output.

#include "normalize.h"
#include "prefetch_weights.h"

typedef struct {
  NormalizeParams norm;
  i64 addend, sum;  // where each starts, less where src does. The sum is aligned as dst is
} AddNormalizeParams;

KERNEL void add_normalize(GLOBAL Element* dst, GLOBAL Element* sum, GLOBAL const Element* src, GLOBAL const Element* addend,
                          GLOBAL const Element* RESTRICT scale, GLOBAL const Element* RESTRICT bias, AddNormalizeParams params) {
  SHARED Scratch scratch;
  const NormalizeParams* p = &params.norm;
  Subgroup subgroup = find_subgroup(p->lines.lane_bits, 0);
  Task task = find_task(subgroup.task, &p->lines);
  dst += chunk_at(&task, &p->lines, DST);
  i64 first = chunk_at(&task, &p->lines, SRC);
  Tile tile = find_tile(dst, task.length, subgroup);
  prefetch_weights(scale, bias, tile, task.start, p);
  Wide held[HELD], added[HELD];
  load_tile(held, tile, src + first, 1);
  load_tile(added, tile, addend + first + params.addend, 1);
  UNROLL for (int i = 0; i < HELD; i++) held[i] = widen(narrow(held[i] + added[i]));
  if (sum) {
    sum += first + params.sum;
    EACH_PIECE(tile, store_vector(sum + piece_index(tile, piece), narrow_all(held + piece * PIECE)));
    if (tile.has_edge) sum[tile.edge] = narrow(held[EDGE]);
  }
  Summary own = summarize(held, tile, task.length, &p->formula, &scratch);
  store_tile(dst, held, tile, scaling_of(own, own, &p->formula), scale, bias, task.start, p);
}
