// Uniform, or Normal if NORMAL is 1. A work-item makes VECTORS vectors of a dense output.

#include "philox.h"
#include "turns.h"

typedef struct { i64 dst, key, length; } FillParams;

#define PER_BLOCK (WIDTH == 8 ? 2 : 4)

#if WIDTH == 8
INLINE double uniform(Vector words, int i) { return (lane_of(words, i) >> 11) * 0x1p-53; }

INLINE void normals(double* x, Vector words) {
  double radius = sqrt(-2 * log(1 - uniform(words, 0))), half_turns = 2 * uniform(words, 1);
  x[0] = radius * cospi(half_turns), x[1] = radius * sinpi(half_turns);
}
#else
#define BITS (WIDTH == 4 ? 24 : FORMAT == IEEE ? 11 : 8)
INLINE float uniform(Vector words, int i) { return (float)(words.word[i] >> (32 - BITS)) * (1.0f / (1 << BITS)); }

// root is within 2 ulps, and has no branch.
INLINE float root(float x) {
#if HAS_PTX
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return sqrt(x);
#endif
}

// radius_of returns sqrt(-2 log(u)) for u in (0, 1]. It needs none of log's special cases.
INLINE float radius_of(float u) {
  i32 exponent = (i32)(f32_bits(u) - 0x3f3504f3) >> 23;
  float m = f32_from_bits(f32_bits(u) - ((u32)exponent << 23)) - 1;  // 1 + m is within a factor sqrt(2) of 1
  float series = fma(fma(fma(-0.176161489f, m, 0.287055115f), m, -0.298212768f), m, 0.331259941f);
  series = fma(fma(fma(fma(series, m, -0.39924122f), m, 0.50004268f), m, -0.666679199f), m, 0.999999723f);
  return root(fma((float)exponent, -0x1.62e43p0f, m * fma(series, m, -2.0f)));
}

INLINE void normals(float* x, Vector words) {
  UNROLL for (int i = 0; i < 4; i += 2) {
    float radius = radius_of(positive(words.word[i]));
    Rotation r = rotation_of(words.word[i + 1] & ~255u);
    x[i] = radius * r.cos, x[i + 1] = radius * r.sin;
  }
}
#endif

// From store_vector, NVIDIA's compiler makes a store for each lane here.
INLINE void store_whole(GLOBAL Element* dst, Vector v) {
#if HAS_PTX
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(dst), "r"(v.word[0]), "r"(v.word[1]), "r"(v.word[2]), "r"(v.word[3]));
#else
  store_vector(dst, v);
#endif
}

KERNEL void fill(GLOBAL Element* dst, GLOBAL const u64* RESTRICT keys, FillParams p) {
  Key key = load_key(keys + p.key);
  u64 first_vector = (u64)group_id() * (GROUP_SIZE * VECTORS);
  dst += p.dst + first_vector * LANES;
  i32 length = (i32)LESSER(p.length - (i64)first_vector * LANES, GROUP_SIZE * VECTORS * LANES);
  i32 vectors_end = misalignment(dst) == 0 ? length - LANES : -1;
  NO_UNROLL for (i32 at = local_id() * LANES; at < length; at += GROUP_SIZE * LANES) {
    Wide x[LANES];
    UNROLL for (int first = 0; first < LANES; first += PER_BLOCK) {
      Vector words = philox(key, first_vector * (LANES / PER_BLOCK) | (u32)(at + first) / PER_BLOCK);
#if NORMAL
      normals(x + first, words);
#else
      UNROLL for (int i = 0; i < PER_BLOCK; i++) x[first + i] = uniform(words, i);
#endif
    }
    if (at <= vectors_end) {
      store_whole(dst + at, narrow_all(x));
    } else {
      store_lanes(dst + at, narrow_all(x), 0, length - at);
    }
  }
}
