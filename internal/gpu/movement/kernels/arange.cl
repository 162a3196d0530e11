// Arange, for every dtype.

#if !IS_CUDA
#pragma OPENCL FP_CONTRACT OFF
#endif

#include "any_width.h"
#include "half.h"

#define INTEGER 0
#define IEEE 1
#define BF16 2

typedef struct {
  u64 terms[2];      // the bits of the start and the step, unless they are in memory
  i64 origins[2];    // where they are there
  i64 dst, stride;
  i64 first;         // the index of this launch's first element
  u32 count, width, format, padding;
} ArangeParams;

INLINE float to_float(u64 bits, const ArangeParams* p) {
  return p->width == 4 ? f32_from_bits((u32)bits) : p->format == IEEE ? f16_to_f32((u16)bits) : bf16_to_f32((u16)bits);
}

INLINE u64 element_at(u64 index, u64 start, u64 step, const ArangeParams* p) {
  if (p->format == INTEGER) return start + index * step;
#if HAS_FP64
  if (p->width == 8) return f64_bits(fma((double)index, f64_from_bits(step), f64_from_bits(start)));
#endif
  // A float holds 24 bits of the index. Any others go in first, with what that sum loses.
  float low = (u32)index & 0xffffff, factor = to_float(step, p), x = to_float(start, p);
  if (index >> 24 == 0) {
    x = fma(low, factor, x);
  } else {
    float high = (float)(index >> 24 << 24), product = fma(high, factor, 0.0f), sum = product + x, from_start = sum - product;
    float lost = (product - (sum - from_start)) + (x - from_start) + fma(high, factor, -product);
    x = fma(low, factor, sum) + (lost == lost ? lost : 0);
  }
  return p->width == 4 ? f32_bits(x) : p->format == IEEE ? f32_to_f16(x) : f32_to_bf16(x);
}

KERNEL void arange(GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT start_memory, GLOBAL const u8* RESTRICT step_memory, ArangeParams p) {
  u64 start = start_memory ? load_any(start_memory, p.origins[0], p.width) : p.terms[0];
  u64 step = step_memory ? load_any(step_memory, p.origins[1], p.width) : p.terms[1];
  u32 first = group_id() * DEPTH * GROUP_SIZE + local_id();
  NO_UNROLL for (u32 i = first; i < min(first + DEPTH * GROUP_SIZE, p.count); i += GROUP_SIZE) {
    store_any(dst, p.dst + (p.first + i) * p.stride, p.width, element_at(p.first + i, start, step, &p));
  }
}
