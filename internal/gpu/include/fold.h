// Combining one value from each of several work-items.

// WARP_SIZE work-items exchange values without memory or barriers.
#if HAS_PTX && GROUP_SIZE >= 32
#define WARP_SIZE 32

// shuffle_xor returns the word of the work-item whose id differs by mask. The whole warp must call it.
INLINE u32 shuffle_xor(u32 word, u32 mask) {
  u32 r;
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(r) : "r"(word), "r"(mask));
  return r;
}
#else
#define WARP_SIZE 1
INLINE u32 shuffle_xor(u32 word, u32 mask) { return word; }
#endif

// FOLD_SCRATCH is the number of values of SHARED memory that a fold needs.
#define FOLD_SCRATCH (GROUP_SIZE / WARP_SIZE)

// DEFINE_FOLD defines
//
//   T name(T value, u32 lanes, LOCAL T* scratch)
//
// which combines the values of each run of lanes work-items pairwise, and gives all of them the result.
// lanes is a power of two, at most GROUP_SIZE. The whole group must call it, with the same lanes.
// combine(a, b) must commute, and T must be made of 32-bit words. scratch is free again on return.
#define DEFINE_FOLD(name, T, combine)                                                          \
  INLINE T JOIN(name, _in_warp)(T value, u32 lanes) {                                          \
    UNROLL for (u32 mask = 1; mask < WARP_SIZE; mask *= 2) {                                   \
      if (mask >= lanes) break;                                                                \
      union { T whole; u32 word[sizeof(T) / 4]; } other;                                       \
      other.whole = value;                                                                     \
      UNROLL for (u32 i = 0; i < sizeof(T) / 4; i++)                                           \
        other.word[i] = shuffle_xor(other.word[i], mask);                                      \
      value = combine(value, other.whole);                                                     \
    }                                                                                          \
    return value;                                                                              \
  }                                                                                            \
  INLINE T name(T value, u32 lanes, LOCAL T* scratch) {                                        \
    value = JOIN(name, _in_warp)(value, lanes);                                                \
    u32 warps = lanes / WARP_SIZE, warp = local_id() / WARP_SIZE;                              \
    if (WARP_SIZE == 1) {                                                                      \
      NO_UNROLL for (u32 mask = 1; mask < lanes; mask *= 2) {                                  \
        scratch[warp] = value;                                                                 \
        group_barrier();                                                                       \
        T other = scratch[warp ^ mask];                                                        \
        value = combine(value, other);                                                         \
        group_barrier();                                                                       \
      }                                                                                        \
    } else if (warps > 1) {                                                                    \
      if (local_id() % WARP_SIZE == 0) scratch[warp] = value;                                  \
      group_barrier();                                                                         \
      value = scratch[(warp & ~(warps - 1)) + (local_id() & (warps - 1))];                     \
      group_barrier();                                                                         \
      value = JOIN(name, _in_warp)(value, warps);                                              \
    }                                                                                          \
    return value;                                                                              \
  }
