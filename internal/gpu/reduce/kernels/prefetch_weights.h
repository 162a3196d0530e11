#include "prefetch.h"

// In a norm of so few lines, most would wait for the scale and the bias to come from memory after their sums.
#define FEW_LINES 1024

INLINE void prefetch_weights(GLOBAL const Element* scale, GLOBAL const Element* bias, Tile tile, i64 start, const NormalizeParams* p) {
#if IS_CUDA && FAMILY == NORM && CONTIGUOUS && GROUP_SIZE <= 256
  NO_UNROLL for (u32 piece = 0; p->lines.tasks <= FEW_LINES && piece < tile.pieces; piece++) {
    prefetch_l1(scale + p->scale + start + piece_index(tile, piece));
    if (bias) prefetch_l1(bias + p->bias + start + piece_index(tile, piece));
  }
#endif
}
