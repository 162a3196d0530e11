// What the kernels for Softmax and the norms share.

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
#define NORMALIZE_POINTERS                                                                 \
  GLOBAL Element *dst, GLOBAL const Element *src, GLOBAL const Element *RESTRICT scale, \
      GLOBAL const Element *RESTRICT bias, GLOBAL Summary *RESTRICT summaries

// A Finish turns what a work-item holds into results. Only norms have a scale, and perhaps a bias.
typedef struct {
  Scaling scaling;
  GLOBAL const Element *scale, *bias;
  bool has_bias;
} Finish;

// finish_piece makes count results, which is 1 or LANES. aligned speaks of the scale and the bias.
INLINE void finish_piece(Wide* results, u32 place, const Wide* held, int count, Finish f, bool aligned) {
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
}
