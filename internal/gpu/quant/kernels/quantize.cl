// Converts floats to a packed dtype, with the very bits of internal/core/quant.
// A work-item makes one block, or FLOAT8_BATCH float8s.

#if !IS_CUDA
#pragma OPENCL FP_CONTRACT OFF
#endif
#include "half.h"

#define FLOAT8_BATCH 8  // quant.go knows this too

typedef struct {
  i64 src, dst;  // in elements and in bytes
  u32 format, from, count;
} Params;

// read returns an element as a float. A double is rounded to nearest, or to odd if it is to be rounded again.
INLINE float read(GLOBAL const u8* src, u32 from, i64 i, bool to_odd) {
  if (from == DTYPE_F32) return ((GLOBAL const float*)src)[i];
#if HAS_FP64
  if (from == DTYPE_F64) {
    double wide = ((GLOBAL const double*)src)[i];
    float x = wide;
    return to_odd && x != wide && x == x ? f32_from_bits((f32_bits(x) - (fabs((double)x) > fabs(wide))) | 1) : x;
  }
#endif
  u16 h = ((GLOBAL const u16*)src)[i];
  return from == DTYPE_F16 ? f16_to_f32(h) : bf16_to_f32(h);
}

// quotient is correctly rounded, which OpenCL's division of floats need not be.
INLINE float quotient(float a, float b) {
#if HAS_PTX
  asm("div.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#elif HAS_FP64
  volatile double divisor = b;  // or the compiler would go back to floats
  return a / divisor;
#else
  return a / b;
#endif
}

INLINE u32 magnitude_of(float x) { return f32_bits(x) & 0x7fffffff; }

// truncated is 0 for NaN and the infinities.
INLINE i32 truncated(float x) { return magnitude_of(x) < 0x7f800000 ? (i32)x : 0; }

INLINE u32 float8_code(u32 format, float x) {
  bool e4m3 = format == F8E4M3;
  u32 magnitude = magnitude_of(x), dropped = e4m3 ? 20 : 21, rebias = (e4m3 ? 120u : 112u) << 23;
  u32 code = min((magnitude - rebias + (1 << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped, e4m3 ? 0x7eu : 0x7bu);
  // The ulp of the number that is added is the step between subnormals.
  if (magnitude < rebias + (1 << 23)) code = f32_bits(fabs(x) + (e4m3 ? 16384.0f : 128.0f)) & 255;
  if (magnitude >= 0x7f800000) code = e4m3 ? 0x7f : magnitude == 0x7f800000 ? 0x7c : 0x7e;
  return (f32_bits(x) >> 24 & 0x80) | code;
}

INLINE u32 block_code(u32 format, float scaled) {
  return format == Q8_0 ? truncated(scaled + copysign(0.49999997f, scaled)) & 255 : min(truncated(scaled + 8.5f), 15) & 15;
}

KERNEL void quantize(GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT src, Params p) {
  dst += p.dst;
  if (p.format == F8E4M3 || p.format == F8E5M2) {
    u32 first = group_id() * GROUP_SIZE * FLOAT8_BATCH + local_id();
    float x[FLOAT8_BATCH];
    UNROLL for (int i = 0; i < FLOAT8_BATCH; i++) x[i] = read(src, p.from, p.src + min(first + i * GROUP_SIZE, p.count - 1), true);
    UNROLL for (int i = 0; i < FLOAT8_BATCH; i++) {
      if (first + i * GROUP_SIZE < p.count) dst[first + i * GROUP_SIZE] = float8_code(p.format, x[i]);
    }
    return;
  }
  if (global_id() >= p.count / 32) return;
  i64 first = p.src + 32 * global_id();
  float extreme = read(src, p.from, first, false);  // the first NaN, or else the first of the greatest magnitude
  _Pragma("unroll 4") for (int i = 0; i < 32; i++) {
    float x = read(src, p.from, first + i, false);
    if (extreme == extreme && magnitude_of(x) > magnitude_of(extreme)) extreme = x;
  }
  bool bytes = p.format == Q8_0;
  float scale = bytes ? quotient(fabs(extreme), 127) : extreme * -0.125f, factor = scale == 0 ? 0 : quotient(1, scale);
  GLOBAL u16* out = (GLOBAL u16*)dst + global_id() * (bytes ? 17 : 9);
  out[0] = scale == scale ? f32_to_f16(scale) : 0x7e00 | (bytes ? 0 : f32_bits(extreme) >> 16 & 0x8000);
  NO_UNROLL for (int i = 0; i < 8; i++) {
    u32 pairs[2] = {0, 0};  // of elements 2i and 2i + 1 in each half of the block
    UNROLL for (int j = 0; j < 4; j++) {
      pairs[j / 2] |= block_code(p.format, read(src, p.from, first + j / 2 * 16 + 2 * i + j % 2, false) * factor) << j % 2 * 8;
    }
    out[1 + i] = bytes ? pairs[0] : pairs[0] | pairs[1] << 4;
    if (bytes) out[9 + i] = pairs[1];
  }
}
