// The element that a module is built for: WIDTH bytes in FORMAT. Integers are unsigned,
// since wrapping sums ignore the sign and comparisons flip its bit first.

#include "half.h"
#include "unsigned.h"

#define INTEGER 0
#define IEEE 1
#define BF16 2

#define IS_HALF (FORMAT != INTEGER && WIDTH == 2)

// Element is what memory holds, Bits the same in a register, and Wide what arithmetic is done in.
#if WIDTH == 8
typedef u64 Bits;
#else
typedef u32 Bits;
#endif

#if FORMAT == INTEGER
typedef Bits Wide;
INLINE Wide widen(Bits b) { return b; }
INLINE Bits narrow(Wide x) { return (Element)x; }
#elif WIDTH == 8
typedef double Wide;
INLINE Wide widen(Bits b) { return f64_from_bits(b); }
INLINE Bits narrow(Wide x) { return f64_bits(x); }
#else
typedef float Wide;
INLINE Wide widen(Bits b) { return WIDTH == 4 ? f32_from_bits(b) : FORMAT == IEEE ? f16_to_f32(b) : bf16_to_f32(b); }
INLINE Bits narrow(Wide x) { return WIDTH == 4 ? f32_bits(x) : FORMAT == IEEE ? f32_to_f16(x) : f32_to_bf16(x); }
#endif

// A Vector is LANES elements. It stays in registers while every lane's number is a constant.
typedef struct { u32 word[4]; } Vector;

INLINE Vector vector_of(uint4 whole) {
  Vector v = {{whole.x, whole.y, whole.z, whole.w}};
  return v;
}

INLINE Vector zero_vector(void) { return vector_of(make_uint4(0, 0, 0, 0)); }

INLINE Bits lane_of(Vector v, int lane) {
#if WIDTH == 8
  return (u64)v.word[2 * lane + 1] << 32 | v.word[2 * lane];
#else
  return (Element)(v.word[lane * WIDTH / 4] >> lane * WIDTH % 4 * 8);
#endif
}

// put_lane sets a lane that is 0.
INLINE void put_lane(Vector* v, int lane, Bits b) {
#if WIDTH == 8
  v->word[2 * lane] = (u32)b;
  v->word[2 * lane + 1] = (u32)(b >> 32);
#else
  v->word[lane * WIDTH / 4] |= b << lane * WIDTH % 4 * 8;
#endif
}

INLINE Vector splat(Bits b) {
  Vector v = zero_vector();
  UNROLL for (int j = 0; j < LANES; j++) put_lane(&v, j, b);
  return v;
}

// narrow_all packs LANES values.
INLINE Vector narrow_all(const Wide* x) {
  Vector v = zero_vector();
#if HAS_PTX && defined(PAIRS_BF16)
  UNROLL for (int i = 0; i < 4; i++) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(v.word[i]) : "f"(x[2 * i + 1]), "f"(x[2 * i]));
#else
  UNROLL for (int j = 0; j < LANES; j++) put_lane(&v, j, narrow(x[j]));
#endif
  return v;
}

// These two need p to be aligned.
INLINE Vector load_vector(GLOBAL const Element* p) { return vector_of(load16(p)); }

INLINE void store_vector(GLOBAL Element* p, Vector v) {
  store16(p, make_uint4(v.word[0], v.word[1], v.word[2], v.word[3]));
}

// load_lanes reads the lanes in [low, high) one by one, at any alignment. The others are 0.
INLINE Vector load_lanes(GLOBAL const Element* p, i32 low, i32 high) {
  Vector v = zero_vector();
  UNROLL for (int j = 0; j < LANES; j++) put_lane(&v, j, j >= low && j < high ? p[j] : 0);
  return v;
}

INLINE void store_lanes(GLOBAL Element* p, Vector v, i32 low, i32 high) {
  UNROLL for (int j = 0; j < LANES; j++) {
    if (j >= low && j < high) p[j] = lane_of(v, j);
  }
}

// A Cover divides a run of elements into aligned vectors, and the edges before and after those.
typedef struct { u32 head, vectors, edges; } Cover;

INLINE Cover cover_run(GLOBAL const Element* p, u32 length) {
  Cover c;
  c.head = min(length, (16 - misalignment(p)) % 16 / WIDTH);
  c.vectors = (length - c.head) / LANES;
  c.edges = length - c.vectors * LANES;
  return c;
}

INLINE u32 vector_place(Cover c, u32 vector) { return c.head + vector * LANES; }
INLINE u32 edge_place(Cover c, u32 edge) { return edge < c.head ? edge : edge + c.vectors * LANES; }
