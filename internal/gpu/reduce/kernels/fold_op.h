// What a fold computes, by OP. An Accumulator stands for some of a line's elements.

#include "lanes.h"
#include "lines.h"

#define SUM 0
#define PRODUCT 1
#define MAX 2
#define ARGMAX 3

#define WIDENS (OP < MAX && FORMAT == INTEGER)

#if FORMAT != INTEGER
#include "range.h"
#endif

typedef struct {
  u64 flip;      // XORed into each element, so that the wanted one is the greatest; or the sign bit, if WIDENS
  u64 identity;  // an element that changes no result
  u64 count;     // divides the result, unless it is 0
  u32 partial;   // a sum or product is stored as its Accumulator, for fold_partials
  u32 unused;
} Rule;

// indices gets the results of ARGMAX, and dst their values unless it is null.
// If src holds such values, src_indices holds their indices.
#define FOLD_POINTERS                                                                             \
  GLOBAL Element *RESTRICT dst, GLOBAL const Element *RESTRICT src, GLOBAL i64 *RESTRICT indices, \
      GLOBAL const i64 *RESTRICT src_indices

#if FORMAT == INTEGER
#define is_nan(x) false
#else
#define is_nan(x) ((x) != (x))
#endif

// join(a, b) needs b's elements to come after a's in the line. merge takes them in any order.
#if OP == ARGMAX

typedef struct { Wide value; u32 index; } Accumulator;

INLINE Accumulator lift(Bits b, u32 index, const Rule* rule) {
  Accumulator a = {widen(b), index};
  return a;
}

INLINE bool beats(Wide a, Wide b) { return !(a <= b) && !is_nan(b); }

INLINE Accumulator pick(bool second, Accumulator a, Accumulator b) {
  Accumulator picked = {second ? b.value : a.value, second ? b.index : a.index};
  return picked;
}

INLINE Accumulator join(Accumulator a, Accumulator b) { return pick(beats(b.value, a.value), a, b); }

INLINE Accumulator merge(Accumulator a, Accumulator b) {
  return pick(b.index < a.index ? !beats(a.value, b.value) : beats(b.value, a.value), a, b);
}

INLINE Wide value_of(Accumulator a, const Rule* rule) { return a.value; }

#elif OP == MAX

typedef Wide Accumulator;

INLINE Accumulator lift(Bits b, u32 index, const Rule* rule) { return widen(b); }
INLINE Accumulator join(Accumulator a, Accumulator b) { return a > b || is_nan(a) ? a : b; }
INLINE Wide value_of(Accumulator a, const Rule* rule) { return a; }

#elif WIDENS

typedef u64 Accumulator;

// Flipping the sign bit and then subtracting it extends the sign.
INLINE Accumulator lift(Bits b, u32 index, const Rule* rule) { return b - rule->flip; }
INLINE Accumulator join(Accumulator a, Accumulator b) { return OP == SUM ? a + b : a * b; }

#elif OP == SUM

// The sum of the scaled-down elements takes over if the plain one overflows. It costs no time, since memory is the limit.
typedef struct { Wide plain, scaled; } Accumulator;

INLINE Accumulator lift(Bits b, u32 index, const Rule* rule) {
  Accumulator a = {widen(b), scale_down(widen(b))};
  return a;
}

INLINE Accumulator join(Accumulator a, Accumulator b) {
  Accumulator sum = {a.plain + b.plain, a.scaled + b.scaled};
  return sum;
}

INLINE Wide value_of(Accumulator a, const Rule* rule) {
  bool fits = is_finite(a.plain);
  Wide x = fits ? a.plain : a.scaled;
  if (rule->count == 0) return fits ? x : scale_up(x);
#if HAS_PTX && WIDTH < 8
  // OpenCL's own division is approximate, and the mean of ones would not be 1.
  asm("div.rn.f32 %0, %0, %1;" : "+f"(x) : "f"((float)rule->count));
#else
  x /= (Wide)rule->count;
#endif
  return fits ? x : scale_up_mean(x);
}

#else

// A product is fraction × 2^exponent. The fraction's magnitude stays in [2^-32, 1], unless it is 0 or not finite.
typedef struct { Wide fraction; i64 exponent; } Accumulator;

INLINE Accumulator lift(Bits b, u32 index, const Rule* rule) {
  int exponent;
  Wide fraction = frexp(widen(b), &exponent);
  Accumulator a = {fraction, exponent};
  return a;
}

INLINE Accumulator join(Accumulator a, Accumulator b) {
  Wide fraction = a.fraction * b.fraction;
  bool small = fabs(fraction) < two_to_the(-32);
  Accumulator product = {small ? fraction * two_to_the(32) : fraction, a.exponent + b.exponent - (small ? 32 : 0)};
  return product;
}

INLINE Wide value_of(Accumulator a, const Rule* rule) {
  const i64 limit = 2 * EXPONENT_BIAS;  // past which any fraction gives 0 or an infinity
  return ldexp(a.fraction, (int)GREATER(LESSER(a.exponent, limit), -limit));
}

#endif

#if OP != ARGMAX
#define merge join
#endif

DEFINE_FOLD(merge_subgroup, Accumulator, merge)

INLINE Bits flipped(Bits b, const Rule* rule) { return OP >= MAX || WIDENS ? b ^ (Bits)rule->flip : b; }

INLINE Vector flipped_vector(Vector v, const Rule* rule) {
  Vector flip = splat(flipped(0, rule));
  UNROLL for (int i = 0; i < 4; i++) v.word[i] ^= flip.word[i];
  return v;
}

// nothing is at index 0, which is the answer when no element beats the identity.
INLINE Accumulator nothing(const Rule* rule) { return lift(flipped((Bits)rule->identity, rule), 0, rule); }

// join_all joins a power of two of accumulators pairwise, and overwrites them.
INLINE Accumulator join_all(Accumulator* a, int count) {
  UNROLL for (int reach = 1; reach < count; reach *= 2) {
    UNROLL for (int i = 0; i < count; i += 2 * reach) a[i] = join(a[i], a[i + reach]);
  }
  return a[0];
}

// join_elements joins count flipped elements that are at consecutive indices. count is a constant power of two.
INLINE Accumulator join_elements(const Bits* b, int count, u32 index, const Rule* rule) {
#if WIDENS && OP == SUM && WIDTH < 4
  // So few narrow integers can be added in 32 bits.
  u32 sum = 0;
  UNROLL for (int i = 0; i < count; i++) sum += b[i];
  return sum - count * rule->flip;
#else
  Accumulator a[GREATER(LANES, DEPTH)];
  UNROLL for (int i = 0; i < count; i++) a[i] = lift(b[i], index + i, rule);
  return join_all(a, count);
#endif
}

// result_at locates a chunk's result in the destination.
INLINE i64 result_at(const Task* t, const Lines* lines) { return t->line_at[DST] + t->chunk * lines->step[DST]; }

// An Origin says where the elements of an accumulator came from.
typedef struct {
  i64 start;     // the index in the line of the accumulator's index 0
  i64 at, step;  // the same in src
} Origin;

INLINE void store_result(GLOBAL Element* dst, GLOBAL i64* indices, GLOBAL const i64* src_indices, i64 at,
                         Accumulator a, Origin origin, const Rule* rule) {
#if OP == ARGMAX
  indices[at] = src_indices ? src_indices[origin.at + a.index * origin.step] : origin.start + a.index;
  if (!dst) return;
#endif
#if WIDENS
  ((GLOBAL u64*)dst)[at] = a;
#else
  if (OP < MAX && rule->partial) {
    ((GLOBAL Accumulator*)dst)[at] = a;
  } else {
    dst[at] = flipped(narrow(value_of(a, rule)), rule);
  }
#endif
}
