// Pads a dense array in one pass over its dense result.

#include "element.h"
#include "index.h"

#define MODE_CONSTANT 0
#define MODE_EDGE 1
#define MODE_REFLECT 2

typedef struct {
  Divisor padded;
  Divisor period;  // of a reflection
  i32 before, dim, stride;
} PadAxis;

typedef struct {
  i64 dst_origin, src_origin;
  u32 value[4];
  u32 count, mode, rank;
  PadAxis axes[MAX_RANK];  // innermost first
} PadParams;

INLINE i32 reflect(i32 index, Divisor period) {
  u32 distance = max(index, -index), phase = divmod(&distance, period);
  return min(phase, period.value - phase);
}

KERNEL void pad(GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT src, PadParams p) {
  u32 position[DEPTH], offset[DEPTH];
  bool inside[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) position[i] = item(i), offset[i] = 0, inside[i] = item(i) < p.count;
  UNROLL for (int axis = 0; axis < MAX_RANK; axis++) {
    if (axis >= p.rank) break;
    PadAxis a = p.axes[axis];
    i32 index[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) index[i] = divmod(&position[i], a.padded) - a.before;
    if (p.mode == MODE_CONSTANT) {
      UNROLL for (int i = 0; i < DEPTH; i++) inside[i] &= (u32)index[i] < (u32)a.dim;
    } else if (p.mode == MODE_EDGE) {
      UNROLL for (int i = 0; i < DEPTH; i++) index[i] = min(max(index[i], 0), a.dim - 1);
    } else {
      UNROLL for (int i = 0; i < DEPTH; i++) index[i] = reflect(index[i], a.period);
    }
    UNROLL for (int i = 0; i < DEPTH; i++) offset[i] += (u32)index[i] * a.stride;
  }
  Element held[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    held[i] = first_element(p.value);
    if (inside[i]) held[i] = load_element(src + p.src_origin + offset[i]);
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    if (item(i) < p.count) store_element(dst + p.dst_origin + item(i) * WIDTH, held[i]);
  }
}
