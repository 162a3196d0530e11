// Philox4x32-10, as package numeric has it.

#include "lanes.h"

typedef struct { u64 key, stream; } Key;

INLINE Key load_key(GLOBAL const u64* at) {
  Key key = {at[0], at[1]};
  return key;
}

// product returns the low word and the high one. From C, NVIDIA's compilers add an idle instruction to each.
INLINE uint2 product(u32 a, u32 b) {
  u32 low = a * b, high = mul_hi_u32(a, b);
#if HAS_PTX
  asm("{ .reg .b64 p; mul.wide.u32 p, %2, %3; mov.b64 {%0, %1}, p; }" : "=r"(low), "=r"(high) : "r"(a), "r"(b));
#endif
  return make_uint2(low, high);
}

INLINE Vector philox(Key key, u64 block) {
  u32 k0 = (u32)key.key, k1 = (u32)(key.key >> 32);
  u32 c0 = (u32)block, c1 = (u32)(block >> 32), c2 = (u32)key.stream, c3 = (u32)(key.stream >> 32);
  UNROLL for (int round = 0; round < 10; round++) {
    uint2 first = product(c0, 0xd2511f53u), second = product(c2, 0xcd9e8d57u);
    c0 = second.y ^ c1 ^ k0, c1 = second.x;
    c2 = first.y ^ c3 ^ k1, c3 = first.x;
    k0 += 0x9e3779b9u, k1 += 0xbb67ae85u;
  }
  Vector words = {{c0, c1, c2, c3}};
  return words;
}

// positive returns a word as a float in (0, 1]. It is finest near 0, where the tails of a distribution come from.
INLINE float positive(u32 word) { return (float)(i32)(word >> 1 | 1) * 0x1p-31f; }
