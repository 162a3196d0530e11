// For each dtype, get_NAME reads a lane as the type that it is computed in, and put_NAME writes one.

#include "half.h"
#include "pack.h"

// NARROW defines a dtype of at most 4 bytes by two expressions: x from its bits, and its bits from x.
#define NARROW(name, width, Got, from_bits, Put, to_bits) \
  INLINE Got get_##name(const Pack* p, int j) {           \
    u32 bits = get_bits(p, j, width);                     \
    return from_bits;                                     \
  }                                                       \
  INLINE void put_##name(Pack* p, int j, Put x) { put_bits(p, j, width, to_bits); }

#define WIDE(name, Got, from_bits, Put, to_bits)                 \
  INLINE Got get_##name(const Pack* p, int j) {                  \
    u64 bits = (u64)p->word[2 * j + 1] << 32 | p->word[2 * j];   \
    return from_bits;                                            \
  }                                                              \
  INLINE void put_##name(Pack* p, int j, Put x) {                \
    u64 bits = to_bits;                                          \
    p->word[2 * j] = (u32)bits;                                  \
    p->word[2 * j + 1] = (u32)(bits >> 32);                      \
  }

// Integers are put as unsigned ones, so that any other wraps on the way.
NARROW(bool, 1, u32, (u8)bits != 0, u32, x)
NARROW(int8, 1, i32, (i8)bits, u32, x)
NARROW(uint8, 1, u32, (u8)bits, u32, x)
NARROW(int16, 2, i32, (i16)bits, u32, x)
NARROW(uint16, 2, u32, (u16)bits, u32, x)
NARROW(int32, 4, i32, (i32)bits, u32, x)
NARROW(uint32, 4, u32, bits, u32, x)
WIDE(int64, i64, (i64)bits, u64, x)
WIDE(uint64, u64, bits, u64, x)

NARROW(float16, 2, float, f16_to_f32((u16)bits), float, f32_to_f16(x))
NARROW(bfloat16, 2, float, bf16_to_f32((u16)bits), float, f32_to_bf16(x))
NARROW(float32, 4, float, f32_from_bits(bits), float, f32_bits(x))

// Sixteen bytes that are only moved.
INLINE Pack get_opaque(const Pack* p, int j) { return *p; }
INLINE void put_opaque(Pack* p, int j, Pack x) { *p = x; }

typedef struct { float re, im; } Complex64;

INLINE Complex64 get_complex64(const Pack* p, int j) {
  Complex64 z = {get_float32(p, 2 * j), get_float32(p, 2 * j + 1)};
  return z;
}

#if HAS_FP64
WIDE(float64, double, f64_from_bits(bits), double, f64_bits(x))

typedef struct { double re, im; } Complex128;

INLINE Complex128 get_complex128(const Pack* p, int j) {
  Complex128 z = {get_float64(p, 0), get_float64(p, 1)};
  return z;
}
#endif
