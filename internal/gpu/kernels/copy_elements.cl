// The copy and fill that suit any strides: one access for each element.

#include "element.h"
#include "index.h"

typedef struct {
  i64 dst_offset, src_offset;
  u32 value[4];  // what fill_elements writes
  u32 count;
  Axes axes;
  Strides strides[2];
} ElementsParams;

KERNEL void copy_elements(GLOBAL Element* RESTRICT dst, GLOBAL const Element* RESTRICT src, ElementsParams p) {
  dst += p.dst_offset;
  src += p.src_offset;
  u32 first = group_id() * (GROUP_SIZE * DEPTH) + local_id();
  Element held[DEPTH];
  i32 at[DEPTH][2];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    locate(min(first + i * GROUP_SIZE, p.count - 1), &p.axes, p.strides, 2, at[i]);
    held[i] = src[at[i][1]];
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    if (first + i * GROUP_SIZE < p.count) dst[at[i][0]] = held[i];
  }
}

KERNEL void fill_elements(GLOBAL Element* dst, ElementsParams p) {
  Vector value;
  value.whole = make_uint4(p.value[0], p.value[1], p.value[2], p.value[3]);
  u32 first = group_id() * (GROUP_SIZE * DEPTH) + local_id();
  NO_UNROLL for (u32 i = first; i < min(first + GROUP_SIZE * DEPTH, p.count); i += GROUP_SIZE) {
    i32 at;
    locate(i, &p.axes, p.strides, 1, &at);
    dst[p.dst_offset + at] = value.lane[0];
  }
}
