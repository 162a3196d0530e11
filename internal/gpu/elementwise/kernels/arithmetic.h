// What the formulas of arithmetic and conversions call. V is the type of their operands, and U the unsigned type of that size.

// These give NaN if either side is NaN.
#define MAXIMUM(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define MINIMUM(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))

// DIVISOR notes a zero as a fault, and returns 1 in place of the divisors that can trap.
#define DIVISOR(b) (*faulted |= (b) == 0, (b) == 0 || IS_MINUS_ONE(b) ? 1 : (b))
#define IS_MINUS_ONE(b) ((b) == (V)-1 && (V)-1 < (V)1)

// ROUNDS_UP says whether a / b, which truncates, is more than the exact quotient.
#define ROUNDS_UP(a, b) ((a) % (b) != 0 && ((a) % (b) ^ (b)) < 0)

#define IS_NEGATIVE(b) ((V)-1 < (V)1 && (U)(b) >> (BITS - 1))
#define BITS ((U)(8 * sizeof(V)))

#define DEFINE_POWER(U)                       \
  INLINE U power_##U(U a, U b) {              \
    U result = 1;                             \
    NO_UNROLL for (; b != 0; b /= 2, a *= a) { \
      if (b % 2) result *= a;                 \
    }                                         \
    return result;                            \
  }

DEFINE_POWER(u32)
DEFINE_POWER(u64)

// SATURATE truncates a float to the integer type T, within the given bounds.
#define SATURATE(a, T, least, greatest) \
  ((a) != (a) ? (T)0 : (a) <= (V)(T)(least) ? (T)(least) : (a) >= (V)(T)(greatest) ? (T)(greatest) : (T)(a))

// OpenCL allows float division and roots to be a few ulps off, and NVIDIA's are unless told otherwise.
#if HAS_PTX
INLINE float quotient_float(float a, float b) {
  asm("div.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

INLINE float root_float(float a) {
  asm("sqrt.rn.f32 %0, %0;" : "+f"(a));
  return a;
}
#else
INLINE float quotient_float(float a, float b) { return a / b; }
INLINE float root_float(float a) { return sqrt(a); }
#endif

// These are numeric.FloorDiv and numeric.Remainder.
#define DEFINE_FLOORED(T)                                                                    \
  INLINE T floor_divide_##T(T a, T b) {                                                      \
    T quotient = quotient_##T(a, b), whole = floor(quotient);                                \
    if (fabs(a) < fabs(b)) return a != 0 && (a < 0) != (b < 0) ? -1 : 0 * a * copysign((T)1, b); \
    if (!(fabs(whole) < INFINITY)) return b == 0 ? whole : whole + (a - a);                  \
    return whole + floor(quotient_##T(fma(-whole, b, a), b));                                \
  }                                                                                          \
  INLINE T remainder_##T(T a, T b) {                                                         \
    T rest = fmod(a, b);                                                                     \
    return rest == 0 ? copysign((T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;          \
  }

DEFINE_FLOORED(float)

// The odd_ functions truncate to a float and set its last bit if that loses anything.
// Rounding the result to a half type then gives what one rounding of x would.
INLINE float odd_u64(u64 x) {
  u32 high = (u32)(x >> 32);
  i32 length = high ? 64 - leading_zeros(high) : 32 - leading_zeros((u32)x);
  u64 lost = ((u64)1 << GREATER(length - 24, 0)) - 1;
  return (float)((x | ((x & lost) + lost)) & ~lost);
}

INLINE float odd_i64(i64 x) {
  float magnitude = odd_u64(x < 0 ? 0 - (u64)x : (u64)x);
  return x < 0 ? -magnitude : magnitude;
}

#if HAS_FP64
INLINE double quotient_double(double a, double b) { return a / b; }
INLINE double root_double(double a) { return sqrt(a); }
DEFINE_FLOORED(double)

INLINE float odd_double(double x) {
  float nearest = (float)x;
  double back = nearest;
  return f32_from_bits((f32_bits(nearest) - (fabs(back) > fabs(x))) | (back != x));
}
#endif

// KEEPING_TINY is f(a), for a function that rounds to a near zero. PoCL's log1p loses the least subnormals.
#if IS_CUDA
#define KEEPING_TINY(f, a) f(a)
#else
#define KEEPING_TINY(f, a) (fabs(a) < 0x1p-60f ? a : f(a))
#endif
