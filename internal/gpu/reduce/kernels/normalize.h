// What the kernels for Softmax and the norms share.

#include "tile.h"
#include "summary.h"

typedef struct {
  Lines lines;
  Formula formula;
  i64 scale, bias;  // where each starts
  u32 stage;
  u32 chunks;  // of a line
#ifdef BY_CHANNEL
  Divisor pixels, groups;  // in a channel, which are at least LANES, and the lines of a sample
#endif
} NormalizeParams;

// dst may be the very same view as src.
#define NORMALIZE_POINTERS                                                              \
  GLOBAL Element *dst, GLOBAL const Element *src, GLOBAL const Element *RESTRICT scale, \
      GLOBAL const Element *RESTRICT bias, GLOBAL Summary *RESTRICT summaries

#ifdef BY_CHANNEL

// GroupNorm has a scale and a bias for each channel, so their positions count from the start of the sample.
INLINE i64 weights_start(const Task* task, const NormalizeParams* p) {
  u32 sample = task->line;
  return divmod(&sample, p->groups) * p->lines.length + task->start;
}

// A piece lies in at most two channels.
INLINE void store_piece(GLOBAL Element* dst, u32 position, const Wide* held, int count, Scaling scaling, GLOBAL const Element* scale,
                        GLOBAL const Element* bias, const NormalizeParams* p) {
  u32 channel = position, left = p->pixels.value - divmod(&channel, p->pixels), last = channel + (left < count);
  Wide scales[2] = {widen(scale[channel]), widen(scale[last])}, biases[2] = {-0.0f, -0.0f}, results[LANES];
  if (bias) biases[0] = widen(bias[channel]), biases[1] = widen(bias[last]);
  UNROLL for (int j = 0; j < count; j++) {
    Wide x = held[j] * scaling.factor + scaling.offset;
    results[j] = j == 0 || j < left ? x * scales[0] + biases[0] : x * scales[1] + biases[1];
  }
  if (count > 1) {
    store_vector(dst, narrow_all(results));
  } else {
    *dst = narrow(results[0]);
  }
}

INLINE void store_tile(GLOBAL Element* dst, const Wide* held, Tile tile, Scaling scaling, GLOBAL const Element* scale,
                       GLOBAL const Element* bias, u32 start, const NormalizeParams* p) {
  scale += p->scale;
  if (bias) bias += p->bias;
  EACH_PIECE(tile, u32 at = piece_index(tile, piece); store_piece(dst + at, start + at, held + piece * PIECE, PIECE, scaling, scale, bias, p));
  if (tile.has_edge) store_piece(dst + tile.edge, start + tile.edge, held + EDGE, 1, scaling, scale, bias, p);
}

#else

INLINE i64 weights_start(const Task* task, const NormalizeParams* p) { return task->start; }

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

#endif
