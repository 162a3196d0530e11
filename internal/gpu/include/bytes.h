// Moving bytes within and between words.

// funnel_right returns the low word of high:low shifted right by bits, which is under 32.
INLINE u32 funnel_right(u32 low, u32 high, u32 bits) {
#if HAS_PTX
  u32 r;
  asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(low), "r"(high), "r"(bits));
  return r;
#else
  return (u32)(((u64)high << 32 | low) >> bits);
#endif
}

// permute_bytes returns four of the bytes of high:low. Each hex digit of picks, 0 to 7, names one.
INLINE u32 permute_bytes(u32 low, u32 high, u32 picks) {
#if HAS_PTX
  u32 r;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(low), "r"(high), "r"(picks));
  return r;
#else
  u64 both = (u64)high << 32 | low;
  u32 r = 0;
  UNROLL for (int i = 0; i < 4; i++) r |= (u32)(both >> 8 * (picks >> 4 * i & 7) & 255) << 8 * i;
  return r;
#endif
}

// realign returns the 16 bytes that start skip bytes into low and run on into high. skip is under 16.
INLINE uint4 realign(uint4 low, uint4 high, u32 skip) {
  u32 w[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  UNROLL for (int i = 0; i < 6; i++) w[i] = skip & 8 ? w[i + 2] : w[i];
  UNROLL for (int i = 0; i < 5; i++) w[i] = skip & 4 ? w[i + 1] : w[i];
  UNROLL for (int i = 0; i < 4; i++) w[i] = funnel_right(w[i], w[i + 1], (skip & 3) * 8);
  return make_uint4(w[0], w[1], w[2], w[3]);
}
