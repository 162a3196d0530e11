// Writes one value everywhere. The value is repeated to fill a vector.

#include "rows.h"

typedef struct {
  i64 origin;
  u32 value[4];
  Rows rows;
} FillParams;

KERNEL void fill(GLOBAL u8* dst, FillParams p) {
  dst += p.origin;
  uint4 value = make_uint4(p.value[0], p.value[1], p.value[2], p.value[3]);
  NO_UNROLL for (int i = 0; i < DEPTH && item(i) < p.rows.count; i++) {
    store_slot(dst, find_slot(item(i), &p.rows, dst), &p.rows, value);
  }
}

// fill_elements takes each row to be one element.
KERNEL void fill_elements(GLOBAL u8* dst, FillParams p) {
  NO_UNROLL for (int i = 0; i < DEPTH && item(i) < p.rows.count; i++) {
    i32 at;
    locate(item(i), &p.rows.axes, p.rows.strides, 1, &at);
    store_element(dst + p.origin + at, first_element(p.value));
  }
}
