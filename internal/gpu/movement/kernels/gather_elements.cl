// A gather that suits any strides: one load and one store for each element.

#include "copy.h"
#include "lookup.h"

typedef struct {
  Origins origins;
  Lookup lookup;
  u32 count;
  Axes axes;
  Strides strides[3];
} GatherParams;

KERNEL void gather_elements(GATHER_POINTERS, GatherParams p) {
  bool good = p.lookup.dim > 0;
  if (good) {
    i32 at[DEPTH][3];
    i64 index[DEPTH];
    Element held[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) {
      locate(min(item(i), p.count - 1), &p.axes, p.strides, 3, at[i]);
      index[i] = load_index(indices + p.lookup.origin + at[i][2], p.lookup.index_width);
    }
    UNROLL for (int i = 0; i < DEPTH; i++) {
      resolve(&index[i], &p.lookup, &good);
      held[i] = load_element(src + p.origins.src + at[i][1] + index[i] * p.lookup.stride);
    }
    UNROLL for (int i = 0; i < DEPTH; i++) {
      if (item(i) < p.count) store_element(dst + p.origins.dst + at[i][0], held[i]);
    }
  }
  if (!good) raise_fault(fault);
}
