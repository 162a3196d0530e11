// Copies into a window whose begin is on the device. If that does not fit, nothing is written.

#include "begin.h"
#include "element.h"

typedef struct {
  Begin begin;
  i64 dst, src;  // where index 0 lies in each operand's memory
  u32 count;
  Axes axes;
  Strides strides[2];
} UpdateParams;

KERNEL void update_window(GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT src, GLOBAL const u8* RESTRICT begin, GLOBAL u32* fault,
                          UpdateParams p) {
  Element held[DEPTH];
  i32 at[DEPTH][2];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    if (item(i) >= p.count) continue;
    locate(item(i), &p.axes, p.strides, 2, at[i]);
    held[i] = load_element(src + p.src + at[i][1]);
  }
  i64 offset;
  bool fits = find_offset(begin, &p.begin, &offset);
  UNROLL for (int i = 0; i < DEPTH; i++) {
    if (fits && item(i) < p.count) store_element(dst + p.dst + offset + at[i][0], held[i]);
  }
  if (!fits && global_id() == 0) raise_fault(fault);
}
