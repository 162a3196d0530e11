// Moving the elements of a row between memory and registers.

#include "range.h"

#ifdef EITHER_HALF
// The PTX depends on the dtype only in the names of its instructions, so modules.go derives float16's from bfloat16's.
typedef u16 Element;
typedef float Wide;

INLINE Wide widen(Element e) {
  Wide x;
  asm("cvt.f32.bf16 %0, %1;" : "=f"(x) : "h"(e));
  return x;
}

INLINE Element narrow(Wide x) {
  Element e;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(e) : "f"(x));
  return e;
}
#else
#include "real.h"
#endif

// No sum of float16 values overflows float32.
#define CAN_OVERFLOW (WIDTH > 2 || IS_BF16)

// A chunk is 16 bytes of a row, which are LANES elements.
#define LANES (16 / WIDTH)

INLINE void widen_chunk(Wide* x, uint4 chunk) {
  u32 word[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
  UNROLL for (int i = 0; i < LANES; i++) {
#if WIDTH == 8
    x[i] = f64_from_bits((u64)word[2 * i + 1] << 32 | word[2 * i]);
#elif WIDTH == 4
    x[i] = f32_from_bits(word[i]);
#else
    x[i] = widen((u16)(word[i / 2] >> i % 2 * 16));
#endif
  }
}

// gather_chunk reads up to count elements at any step and alignment. The other lanes are 0.
INLINE uint4 gather_chunk(GLOBAL const Element* first, i64 step, i32 count) {
  u32 word[4] = {0, 0, 0, 0};
  UNROLL for (int i = 0; i < LANES; i++) {
    Element e = i < count ? first[i * step] : 0;
#if WIDTH == 8
    word[2 * i] = (u32)f64_bits(e);
    word[2 * i + 1] = (u32)(f64_bits(e) >> 32);
#elif WIDTH == 4
    word[i] = f32_bits(e);
#else
    word[i / 2] |= (u32)e << i % 2 * 16;
#endif
  }
  return make_uint4(word[0], word[1], word[2], word[3]);
}
