// The copy that suits any strides: one load and one store for each element.

#include "copy.h"

typedef struct {
  Origins origins;
  u32 count;
  Axes axes;
  Strides strides[2];
} ElementsParams;

KERNEL void copy_elements(COPY_POINTERS, ElementsParams p) {
  dst += p.origins.dst;
  src += source_origin(p.origins, shift);
  Element held[DEPTH];
  i32 at[DEPTH][2];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    locate(min(item(i), p.count - 1), &p.axes, p.strides, 2, at[i]);
    held[i] = load_element(src + at[i][1]);
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    if (item(i) < p.count) store_element(dst + at[i][0], held[i]);
  }
}
