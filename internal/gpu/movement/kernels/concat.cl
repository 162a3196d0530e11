// Puts the rows of up to four dense matrices side by side, in one pass over the result.

#include "element.h"
#include "index.h"

typedef struct {
  i64 dst_origin, origins[4];
  u32 starts[4], lengths[4];  // in elements of a row
  u32 count, dst_pitch;
  Divisor row;
} ConcatParams;

KERNEL void concat(GLOBAL u8* RESTRICT dst, GLOBAL const u8* a, GLOBAL const u8* b, GLOBAL const u8* c, GLOBAL const u8* d,
                   ConcatParams p) {
  GLOBAL const u8* sources[4] = {a + p.origins[0], b + p.origins[1], c + p.origins[2], d + p.origins[3]};
  Element held[DEPTH];
  u32 to[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    u32 row = min(item(i), p.count - 1), column = divmod(&row, p.row);
    to[i] = row * p.dst_pitch + column * WIDTH;
    GLOBAL const u8* source = sources[0];
    u32 from = row * p.lengths[0];
    UNROLL for (int k = 1; k < 4; k++) {
      if (column >= p.starts[k]) source = sources[k], from = row * p.lengths[k] - p.starts[k];
    }
    held[i] = load_element(source + (from + column) * WIDTH);
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    if (item(i) < p.count) store_element(dst + p.dst_origin + to[i], held[i]);
  }
}
