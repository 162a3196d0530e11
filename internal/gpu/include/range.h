// Keeping intermediate results within the range of the float that a module computes in.

#if WIDTH == 8
typedef double Real;
#define MAX_FINITE 1.7976931348623157e308
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define real_bits f64_bits
#define real_from_bits(bits) f64_from_bits(bits)
#else
typedef float Real;
#define MAX_FINITE 3.40282347e38f
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define real_bits f32_bits
#define real_from_bits(bits) f32_from_bits((u32)(bits))
#endif

// MAX_EXPONENT is the greatest n for which 2^n and 2^-n are both normal.
#define MAX_EXPONENT (EXPONENT_BIAS - 1)

INLINE bool is_finite(Real x) { return fabs(x) <= MAX_FINITE; }

// two_to_the returns 2^n, or 0 if that is below the normal range.
INLINE Real two_to_the(i32 n) { return real_from_bits((u64)max(n + EXPONENT_BIAS, 0) << FRACTION_BITS); }

// exponent_of returns the exponent of a magnitude, limited to ±MAX_EXPONENT.
INLINE i32 exponent_of(Real x) { return min(max((i32)(real_bits(x) >> FRACTION_BITS) - EXPONENT_BIAS, -MAX_EXPONENT), MAX_EXPONENT); }

// No sum of finite terms overflows once they are scaled down. Small terms underflow instead, so such a sum is used
// only where the plain one has overflowed, and they are then far below its rounding error.
INLINE Real scale_down(Real x) { return x * two_to_the(-64); }
INLINE Real scale_up(Real x) { return x * two_to_the(64); }

// scale_up_mean is scale_up for an average. That of finite terms is finite, even if rounding has taken it too high.
INLINE Real scale_up_mean(Real x) {
  Real limit = scale_down(MAX_FINITE);
  return scale_up(is_finite(x) ? fmin(fmax(x, -limit), limit) : x);
}
