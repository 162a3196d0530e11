// Kernels that only move data know an element by its WIDTH alone. Their offsets and strides count bytes.

#include "unsigned.h"

typedef VECTOR_OF(Element) Vector;

INLINE Element load_element(GLOBAL const u8* p) { return *(GLOBAL const Element*)p; }
INLINE void store_element(GLOBAL u8* p, Element e) { *(GLOBAL Element*)p = e; }

// first_element returns the element at the start of four words.
INLINE Element first_element(const u32* words) {
  Vector v;
  v.whole = make_uint4(words[0], words[1], words[2], words[3]);
  return v.lane[0];
}

// item is the i'th of the DEPTH positions that a work-item takes. It starts the loads
// for all of them before it uses any, which hides the memory's latency.
INLINE u32 item(int i) { return (group_id() * DEPTH + i) * GROUP_SIZE + local_id(); }
