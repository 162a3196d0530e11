// dot_bytes adds the products of four pairs of signed bytes to a sum, which may wrap.
INLINE i32 dot_bytes(u32 a, u32 b, i32 sum) {
#if IS_CUDA
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
  UNROLL for (int i = 0; i < 32; i += 8) sum = (u32)sum + (i8)(a >> i) * (i8)(b >> i);
#endif
  return sum;
}
