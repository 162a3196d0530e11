// float16 and bfloat16, held as their bits. Narrowing rounds to nearest even.

INLINE float f16_to_f32(u16 h) {
#if HAS_PTX
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h));
  return x;
#else
  return vload_half(0, (const half*)&h);
#endif
}

INLINE u16 f32_to_f16(float x) {
  u16 h;
#if HAS_PTX
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x));
#else
  vstore_half_rte(x, 0, (half*)&h);
#endif
  return h;
}

INLINE float bf16_to_f32(u16 h) { return f32_from_bits((u32)h << 16); }

INLINE u16 f32_to_bf16(float x) {
  u32 bits = f32_bits(x);
  return (u16)(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
