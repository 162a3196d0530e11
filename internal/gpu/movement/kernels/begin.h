// The index at which a window begins, when only the device knows it.

#include "index.h"
#include "lookup.h"

typedef struct {
  i64 origin, step;  // of the index's coordinates
  i64 latest[MAX_RANK], strides[MAX_RANK];
  u32 rank, index_width;
} Begin;

// find_offset reports whether the window fits, and if so sets *offset to where it starts.
INLINE bool find_offset(GLOBAL const u8* coordinates, const Begin* b, i64* offset) {
  bool fits = true;
  *offset = 0;
  UNROLL for (int axis = 0; axis < MAX_RANK; axis++) {
    if (axis >= b->rank) continue;
    i64 coordinate = load_index(coordinates + b->origin + axis * b->step, b->index_width);
    fits &= coordinate >= 0 && coordinate <= b->latest[axis];
    if (fits) *offset += coordinate * b->strides[axis];
  }
  return fits;
}
