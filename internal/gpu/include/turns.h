// Angles as fixed-point fractions of a turn. Whole turns drop out as integers wrap, so no angle is too large, and none needs doubles.

typedef struct { float cos, sin; } Rotation;

// rotation_near returns the rotation by some quarter turns and then x radians, where |x| is at most pi / 4.
INLINE Rotation rotation_near(u32 quarters, float x) {
  float z = x * x;
  float sine = fma(x * z, fma(fma(-0.000195159528f, z, 0.00833216576f), z, -0.166666547f), x);
  float cosine = fma(fma(fma(fma(2.44358517e-05f, z, -0.00138873415f), z, 0.0416666462f), z, -0.5f), z, 1.0f);
  Rotation r = {quarters & 1 ? -sine : cosine, quarters & 1 ? cosine : sine};
  if (quarters & 2) r.cos = -r.cos, r.sin = -r.sin;
  return r;
}

// rotation_of returns the rotation by turns / 2^32 of a turn.
INLINE Rotation rotation_of(u32 turns) { return rotation_near((turns + (1u << 29)) >> 30, (i32)(turns << 2) * 0x1.921fb6p-32f); }

// inverse_turn_bits returns 64 bits of 1 / (2 pi), from some place after the binary point, under 192.
INLINE u64 inverse_turn_bits(i32 place) {
  u64 word[2];
  UNROLL for (int i = 0; i < 2; i++) {
    i32 n = (place >> 6) + i;
    word[i] = n < 0 ? 0 : n == 0 ? 0x28be60db9391054a : n == 1 ? 0x7f09d5f47d4d3770 : n == 2 ? 0x36d8a5664f10e410 : 0x7f9458eaf7aef158;
  }
  return word[0] << (place & 63) | word[1] >> 1 >> (63 - (place & 63));
}

INLINE u64 mul_hi_u64(u64 a, u64 b) {
#if IS_CUDA
  return __umul64hi(a, b);
#else
  return mul_hi(a, b);
#endif
}

// rotation_at returns the rotation by position * frequency radians. That product is reduced to within 2^-40 of a turn, however large.
INLINE Rotation rotation_at(i64 position, float frequency) {
  u32 bits = f32_bits(frequency), biased = bits >> 23 & 255;
  u64 mantissa = (bits & 0x7fffff) | (biased ? 0x800000 : 0);
  i32 exponent = (i32)GREATER(biased, 1) - 150;
  // high:low is the fraction of a turn for each position.
  u64 low = inverse_turn_bits(exponent + 64), high = inverse_turn_bits(exponent) * mantissa + mul_hi_u64(low, mantissa);
  low *= mantissa;
  u64 steps = position < 0 ? -(u64)position : (u64)position, turns = high * steps + mul_hi_u64(low, steps);
  if ((position < 0) != (bits >> 31)) turns = -turns;
  return rotation_near((u32)((turns + ((u64)1 << 61)) >> 62), biased == 255 ? NAN : (i64)(turns << 2) * 0x1.921fb6p-64f);
}
