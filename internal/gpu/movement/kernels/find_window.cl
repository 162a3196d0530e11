// Turns the index at which a window begins into an offset, for a copy kernel to add to its source's.

#include "begin.h"

// A window that does not fit is put at offset 0, where it does.
KERNEL void find_window(GLOBAL i64* shift, GLOBAL const u8* begin, GLOBAL u32* fault, Begin p) {
  i64 offset;
  bool fits = find_offset(begin, &p, &offset);
  *shift = fits ? offset : 0;
  if (!fits) raise_fault(fault);
}
