// What a fold computes, by OP. An Accumulator stands for some of a line's elements.

#include "lanes.h"
#include "lines.h"

#define SUM 0
#define PRODUCT 1
#define GREATEST 2
#define PLACE_OF_GREATEST 3

// The forms in which sums and products of floats are stored. Halves keep partial results in float32.
#define AS_ELEMENT 0
#define AS_F32 1
#define AS_F16 2
#define AS_BF16 3

typedef struct {
  u64 flip;   // XORed into each element, so that the wanted one is the greatest
  u64 blank;  // an element that changes no result
  u64 count;  // divides the result, unless it is 0
  u32 form;
  u32 unused;
} Rule;

// places gets the results of PLACE_OF_GREATEST, and dst their values unless it is null.
// If src holds such values, src_places holds their places.
#define FOLD_POINTERS                                                                               \
  GLOBAL Element *RESTRICT dst, GLOBAL const Element *RESTRICT src, GLOBAL i64 *RESTRICT places, \
      GLOBAL const i64 *RESTRICT src_places

#if FORMAT == INTEGER
#define is_nan(x) false
#else
#define is_nan(x) ((x) != (x))
#endif

// join(a, b) needs b's elements to come after a's in the line. merge takes them in any order.
#if OP == PLACE_OF_GREATEST

typedef struct { Wide value; u32 place; } Accumulator;

INLINE Accumulator lift(Bits b, u32 place) {
  Accumulator a = {widen(b), place};
  return a;
}

INLINE bool beats(Wide a, Wide b) { return !(a <= b) && !is_nan(b); }

INLINE Accumulator pick(bool second, Accumulator a, Accumulator b) {
  Accumulator picked = {second ? b.value : a.value, second ? b.place : a.place};
  return picked;
}

INLINE Accumulator join(Accumulator a, Accumulator b) { return pick(beats(b.value, a.value), a, b); }

INLINE Accumulator merge(Accumulator a, Accumulator b) {
  return pick(b.place < a.place ? !beats(a.value, b.value) : beats(b.value, a.value), a, b);
}

INLINE Wide value_of(Accumulator a) { return a.value; }

#else

typedef Wide Accumulator;

INLINE Accumulator lift(Bits b, u32 place) { return widen(b); }

INLINE Accumulator join(Accumulator a, Accumulator b) {
  return OP == SUM ? a + b : OP == PRODUCT ? a * b : a > b || is_nan(a) ? a : b;
}

#define merge join

INLINE Wide value_of(Accumulator a) { return a; }

#endif

DEFINE_FOLD(merge_team, Accumulator, merge)

INLINE Bits flipped(Bits b, const Rule* rule) { return OP >= GREATEST ? b ^ (Bits)rule->flip : b; }

INLINE Vector flipped_vector(Vector v, const Rule* rule) {
  Vector flip = splat(flipped(0, rule));
  UNROLL for (int i = 0; i < 4; i++) v.word[i] ^= flip.word[i];
  return v;
}

// nothing is at place 0, which is the answer when no element beats a blank.
INLINE Accumulator nothing(const Rule* rule) { return lift(flipped((Bits)rule->blank, rule), 0); }

// join_all joins a power of two of accumulators pairwise, and overwrites them.
INLINE Accumulator join_all(Accumulator* a, int count) {
  UNROLL for (int reach = 1; reach < count; reach *= 2) {
    UNROLL for (int i = 0; i < count; i += 2 * reach) a[i] = join(a[i], a[i + reach]);
  }
  return a[0];
}

// finished returns the value to store for a.
INLINE Wide finished(Accumulator a, const Rule* rule) {
  Wide x = value_of(a);
#if OP == SUM && FORMAT != INTEGER
  if (rule->count == 0) return x;
#if HAS_PTX && WIDTH < 8
  // OpenCL's own division is approximate, and the mean of ones would not be 1.
  asm("div.rn.f32 %0, %0, %1;" : "+f"(x) : "f"((float)rule->count));
#else
  x /= (Wide)rule->count;
#endif
#endif
  return x;
}

// An Origin says where the elements of an accumulator came from.
typedef struct {
  i64 start;     // the place in the line of the accumulator's place 0
  i64 at, step;  // the same in src
} Origin;

INLINE void store_result(GLOBAL Element* dst, GLOBAL i64* places, GLOBAL const i64* src_places, i64 at,
                         Accumulator a, Origin origin, const Rule* rule) {
#if OP == PLACE_OF_GREATEST
  places[at] = src_places ? src_places[origin.at + a.place * origin.step] : origin.start + a.place;
  if (!dst) return;
#endif
  Wide x = finished(a, rule);
#if OP < GREATEST && IS_HALF
  if (rule->form == AS_F32) {
    ((GLOBAL float*)dst)[at] = x;
    return;
  }
#elif OP < GREATEST && FORMAT == IEEE && WIDTH == 4
  if (rule->form != AS_ELEMENT) {
    ((GLOBAL u16*)dst)[at] = rule->form == AS_F16 ? f32_to_f16(x) : f32_to_bf16(x);
    return;
  }
#endif
  dst[at] = flipped(narrow(x), rule);
}
