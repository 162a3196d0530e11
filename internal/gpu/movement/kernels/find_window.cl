// Turns the index at which a window begins into an offset, for a copy kernel to add to its source's.

#include "index.h"
#include "lookup.h"

typedef struct {
  i64 origin, step;  // of the index's coordinates
  i64 latest[MAX_RANK], strides[MAX_RANK];
  u32 rank, index_width;
} FindParams;

// A window that does not fit is put at offset 0, where it does.
KERNEL void find_window(GLOBAL i64* shift, GLOBAL const u8* begin, GLOBAL u32* fault, FindParams p) {
  i64 offset = 0;
  bool fits = true;
  UNROLL for (int axis = 0; axis < MAX_RANK; axis++) {
    if (axis >= p.rank) continue;
    i64 coordinate = load_index(begin + p.origin + axis * p.step, p.index_width);
    fits &= coordinate >= 0 && coordinate <= p.latest[axis];
    if (fits) offset += coordinate * p.strides[axis];
  }
  *shift = fits ? offset : 0;
  if (!fits) raise_fault(fault);
}
