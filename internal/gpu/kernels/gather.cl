// A copy in which one coordinate of the source is looked up in an array of Index.

#include "element.h"
#include "index.h"

typedef struct {
  i64 origins[3];
  i64 dim, stride;  // of the axis that is looked up
  u32 count;
  Axes axes;
  Strides strides[3];
} GatherParams;

KERNEL void gather(GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT src, GLOBAL const u8* RESTRICT indices,
                   GLOBAL u32* fault, GatherParams p) {
  i32 at[DEPTH][3];
  i64 index[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    locate(min(item(i), p.count - 1), &p.axes, p.strides, 3, at[i]);
    index[i] = *(GLOBAL const Index*)(indices + p.origins[2] + at[i][2]);
  }
  Element held[DEPTH];
  bool good[DEPTH], all_good = true;
  UNROLL for (int i = 0; i < DEPTH; i++) {
    if (index[i] < 0) index[i] += p.dim;
    good[i] = (u64)index[i] < (u64)p.dim;
    all_good &= good[i];
    if (good[i]) held[i] = load_element(src + p.origins[1] + at[i][1] + index[i] * p.stride);
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    if (good[i] && item(i) < p.count) store_element(dst + p.origins[0] + at[i][0], held[i]);
  }
  if (!all_good && fault) atomic_or_u32(fault, 1);
}
