// What the kernels for Softmax and the norms share.

#include "tile.h"
#include "summary.h"

typedef struct {
  Lines lines;
  Formula formula;
  i64 scale, bias;  // where each starts
  u32 stage;
  u32 chunks;  // of a line
} NormalizeParams;

// dst may be the very same view as src.
#define NORMALIZE_POINTERS                                                              \
  GLOBAL Element *dst, GLOBAL const Element *src, GLOBAL const Element *RESTRICT scale, \
      GLOBAL const Element *RESTRICT bias, GLOBAL Summary *RESTRICT summaries

// A Finish turns what a work-item holds into results. Only norms have a scale, and perhaps a bias.
typedef struct {
  Scaling scaling;
  GLOBAL const Element *scale, *bias;
  bool has_bias;
} Finish;

// finish_piece makes count results, which is 1 or LANES. aligned speaks of the scale and the bias.
INLINE void finish_piece(Wide* results, u32 index, const Wide* held, int count, Finish f, bool aligned) {
  UNROLL for (int j = 0; j < count; j++) results[j] = held[j] * f.scaling.factor + f.scaling.offset;
#if FAMILY == NORM
  Vector scale, bias = splat((Bits)1 << (8 * WIDTH - 1));  // adding -0 changes nothing
  if (count > 1 && aligned) {
    scale = load_vector(f.scale + index);
    if (f.has_bias) bias = load_vector(f.bias + index);
  } else {
    scale = load_lanes(f.scale + index, 0, count);
    if (f.has_bias) bias = load_lanes(f.bias + index, 0, count);
  }
  UNROLL for (int j = 0; j < count; j++) results[j] = results[j] * widen(lane_of(scale, j)) + widen(lane_of(bias, j));
#endif
}

INLINE void store_piece(GLOBAL Element* dst, i64 step, u32 index, const Wide* held, int count, Finish f, bool aligned) {
  Wide results[LANES];
  finish_piece(results, index, held, count, f, aligned);
  if (count > 1) {
    store_vector(dst + index, narrow_all(results));
  } else {
    dst[index * step] = narrow(results[0]);
  }
}

// store_tile writes the results of a chunk that starts so far into its line.
INLINE void store_tile(GLOBAL Element* dst, const Wide* held, Tile tile, Scaling scaling, GLOBAL const Element* scale,
                       GLOBAL const Element* bias, i64 start, const NormalizeParams* p) {
  Finish finish = {scaling, scale + p->scale + start, bias + p->bias + start, bias != 0};
  bool aligned = (misalignment(finish.scale + tile.first) | (bias ? misalignment(finish.bias + tile.first) : 0)) == 0;
  EACH_PIECE(tile, store_piece(dst, p->lines.step[DST], piece_index(tile, piece), held + piece * PIECE, PIECE, finish, aligned));
  if (CONTIGUOUS && tile.has_edge) store_piece(dst, 1, tile.edge, held + HELD - 1, 1, finish, false);
}
