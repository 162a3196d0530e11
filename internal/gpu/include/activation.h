// Activations, with a small relative error in their lower tails too.

// REACHING_ONE is f(a), and exactly ±1 from where that is the nearest float or double. PoCL's tanh never gets there.
#if IS_CUDA
#define REACHING_ONE(f, a, in_float, in_double) f(a)
#else
#define REACHING_ONE(f, a, in_float, in_double) (fabs(a) > (sizeof(a) == 4 ? in_float : in_double) ? copysign((V)1, a) : f(a))
#endif

// inverse_float returns 1/x, for an x that is far from both ends of the range.
INLINE float inverse_float(float x) {
#if HAS_PTX
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1 / x;
#endif
}

// DEFINE_SIGMOIDS defines sigmoid_T, and gate_T, which returns x·sigmoid(z)
// for a z with the sign of x and the magnitude |high| + low, where low is tiny.
//
// Far down, the sigmoid is subnormal before the product is, so it is computed e^lift times too large.
#define DEFINE_SIGMOIDS(T, lift, exp_minus_lift)          \
  INLINE T sigmoid_##T(T x) {                             \
    T e = exp(-fabs(x));                                  \
    return (x < 0 ? e : 1) * inverse_##T(1 + e);          \
  }                                                       \
  INLINE T gate_##T(T x, T high, T low) {                 \
    bool far = x < 0 && fabs(high) > 2 * lift;            \
    T e = exp((far ? lift : 0) - fabs(high));             \
    if (low != 0) e = fma(e, -low, e);                    \
    T y = (x < 0 ? x * e : x) * inverse_##T(1 + e);       \
    return far ? y * exp_minus_lift : y;                  \
  }

DEFINE_SIGMOIDS(float, 32.0f, 1.26641655e-14f)

// tail_ratio returns Φ(-a)·exp(a²/2), for a up to 15, by the fit named normalTail in internal/simd/gen/elementary/fit.py.
INLINE float tail_ratio(float a) {
  float p = fma(fma(fma(fma(0.3989469f, a, 3.9381351f), a, 17.75904f), a, 42.479397f), a, 48.459984f);
  float q = fma(fma(fma(fma(a + 9.872066f, a, 45.500805f), a, 116.54614f), a, 162.28978f), a, 96.91997f);
  return p * inverse_float(q);
}

// relu_minus returns max(x, 0) - a·ratio·e, where a·ratio is about |x|/2 for a tiny x.
INLINE float relu_minus(float x, float a, float ratio, float e) {
  float step = x > 0 ? 1.0f : 0.0f;
#if HAS_PTX
  return fma(x, step, -(a * ratio * e));
#else
  // The product is computed four times too large, so that a device which flushes subnormals does not lose it.
  return fma(-0.25f, a * (4 * ratio) * e, x * step);
#endif
}

// gelu_float returns x·Φ(x), as max(x, 0) - a·Φ(-a) for a = |x|.
INLINE float gelu_float(float x) {
  float a = fmin(fabs(x), 15.0f);
  // Rounding the exponent costs as many ulps as it is large, so what it loses is put back.
  float minus_half = -0.5f * a, exponent = minus_half * a, lost = fma(minus_half, a, -exponent);
  return relu_minus(x, fma(a, lost, a), tail_ratio(a), exp(-fabs(exponent)));
}

// The tanh form of GELU is x·sigmoid(x·(linear + cubic·x²)), for linear = 2√(2/π) and cubic = 0.044715·linear.
INLINE float gelu_tanh_float(float x) {
  // linear has so few bits that taking slope from it is exact.
  const float linear = 1.595768f, linear_low = 1.1467522e-06f, cubic = 0.071354814f, cubic_low = 2.3988325e-09f;
  float a = fmin(fabs(x), 16.0f), square = a * a;
  float slope = fma(cubic, square, linear), z = a * slope;
  float slope_low = fma(cubic, square, linear - slope) + fma(cubic, fma(a, a, -square), fma(cubic_low, square, linear_low));
  return gate_float(x, z, fma(a, slope_low, fma(a, slope, -z)));
}

// The fast_ functions let their exponents round, which is lost in the rounding of a half type.
// Those have twice the elements to a byte, and would otherwise not keep up with the memory.
INLINE float fast_gelu(float x) {
  float a = fmin(fabs(x), 15.0f);
  return relu_minus(x, a, tail_ratio(a), exp2(-0.72134752f * a * a));
}

INLINE float fast_gelu_tanh(float x) {
  float e = exp2(fabs(x) * fma(-0.10294324f, x * x, -2.3022082f));
  return (x < 0 ? x * e : x) * inverse_float(1 + e);
}

#if HAS_FP64
INLINE double inverse_double(double x) { return 1 / x; }

DEFINE_SIGMOIDS(double, 64.0, 1.6038108905486378e-28)

// gelu_far_tail is for x below -37, where erfc becomes subnormal before GELU does.
// There x·Φ(x) is -φ(x)·(1 - 1/x² + 3/x⁴ - 15/x⁶ + …), and eight terms are enough.
INLINE double gelu_far_tail(double x) {
  double square = x * x, lost = fma(x, x, -square), inverse = 1 / square, series = 1;
  NO_UNROLL for (int odd = 13; odd > 0; odd -= 2) series = fma(-odd * inverse, series, 1.0);
  return -0.3989422804014327 * fma(-0.5 * lost, series, series) * exp(-0.5 * square);
}

// Far down, erfc(z) magnifies an error in z by about 2z, so what rounding took from z is put back.
INLINE double gelu_double(double x) {
  if (x < -37 && x > -40) return gelu_far_tail(x);
  const double root_half = 0.7071067811865476, root_half_low = -4.833646656726457e-17;
  double z = -x * root_half, lost = fma(-x, root_half_low, fma(-x, root_half, -z));
  return x * (z > 1 && z < 30 ? fma(-z, lost, 0.5) : 0.5) * erfc(z);
}

// gelu_tanh_double has the steps of gelu_tanh_float.
INLINE double gelu_tanh_double(double x) {
  const double linear = 0x1.988453p0, linear_low = (1.5957691216057308 - 0x1.988453p0) - 9.96930880911092e-17;
  const double cubic = 0.07135481627260025, cubic_low = -6.175149918155315e-19;
  double a = fmin(fabs(x), 32.0), square = a * a;
  double slope = fma(cubic, square, linear);
  double slope_low = fma(cubic, square, linear - slope) + fma(cubic, fma(a, a, -square), fma(cubic_low, square, linear_low));
  double z = a * (slope + slope_low);  // here slope_low is too large for gate_double to take all of it
  return gate_double(x, z, fma(a, slope_low, fma(a, slope, -z)));
}
#endif
