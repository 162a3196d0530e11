// Covering the rows of a destination with aligned vectors.

#include "element.h"
#include "index.h"

// store_clipped writes those bytes of an aligned vector that lie in [low, high).
INLINE void store_clipped(GLOBAL u8* p, uint4 whole, i32 low, i32 high) {
  if (low <= 0 && high >= 16) {
    store16(p, whole);
    return;
  }
  u32 words[4] = {whole.x, whole.y, whole.z, whole.w};
  UNROLL for (int at = 0; at < 16; at += 4) {
    if (at >= low && at + 4 <= high) {
      *(GLOBAL u32*)(p + at) = words[at / 4];
    } else if (WIDTH < 4) {
      NO_UNROLL for (i32 b = max(at, low); b < min(at + 4, high); b++) p[b] = (u8)(words[at / 4] >> 8 * (b - at));
    }
  }
}

// Each row has the same number of slots for vectors. The first and last may stick out of it.
typedef struct {
  u32 count;  // of slots in all
  i32 bytes;  // in a row
  Divisor slots;
  Divisor interleave;  // rows that interleave in the source go to neighbouring work-items
  i32 interleave_strides[3];
  Axes axes;
  Strides strides[3];
} Rows;

typedef struct {
  i32 row[3];  // in the destination, the source and any indices
  i32 start;   // from the start of the row
} Slot;

INLINE Slot find_slot(u32 position, const Rows* rows, GLOBAL const u8* dst) {
  Slot s;
  i32 interleaved = divmod(&position, rows->interleave), slot = divmod(&position, rows->slots);
  locate(position, &rows->axes, rows->strides, 3, s.row);
  UNROLL for (int k = 0; k < 3; k++) s.row[k] += interleaved * rows->interleave_strides[k];
  s.start = slot * 16 - ((misalignment(dst) + s.row[0]) & 15);
  return s;
}

INLINE void store_slot(GLOBAL u8* dst, Slot s, const Rows* rows, uint4 v) {
  store_clipped(dst + (s.row[0] + s.start), v, -s.start, rows->bytes - s.start);
}
