// Combining arrays across a subgroup: a run of work-items whose size is a power of two.

#include "element.h"
#include "fold.h"

// SUBGROUP_SCRATCH is the number of Wides of SHARED memory that it takes to combine arrays of some length.
#define SUBGROUP_SCRATCH(length) (2 * GROUP_SIZE * (length))

INLINE Wide combined(Wide a, Wide b, bool greatest) { return greatest ? fmax(a, b) : a + b; }

INLINE Wide shuffled(Wide x, u32 mask) {
#if WIDTH == 8
  return f64_from_bits((u64)shuffle_xor((u32)(f64_bits(x) >> 32), mask) << 32 | shuffle_xor((u32)f64_bits(x), mask));
#else
  return f32_from_bits(shuffle_xor(f32_bits(x), mask));
#endif
}

// combine_in_subgroup gives every work-item the sums of the subgroup's arrays, or their greatest elements.
// The whole group must call it. Unlike a fold, it needs just two barriers where there are no warps.
INLINE void combine_in_subgroup(Wide* x, int length, bool greatest, u32 subgroup, LOCAL Wide* scratch) {
#if WARP_SIZE > 1
  if (subgroup <= WARP_SIZE) {
    UNROLL for (u32 mask = 1; mask < WARP_SIZE; mask *= 2) {
      if (mask >= subgroup) break;
      UNROLL for (int i = 0; i < length; i++) x[i] = combined(x[i], shuffled(x[i], mask), greatest);
    }
    return;
  }
#endif
  u32 lane = local_id() & (subgroup - 1), leader = local_id() - lane;
  LOCAL Wide* results = scratch + (GROUP_SIZE + leader) * length;
  UNROLL for (int i = 0; i < length; i++) scratch[local_id() * length + i] = x[i];
  group_barrier();
  NO_UNROLL for (u32 i = lane; i < length; i += subgroup) {
    Wide result = scratch[leader * length + i];
    for (u32 other = 1; other < subgroup; other++) result = combined(result, scratch[(leader + other) * length + i], greatest);
    results[i] = result;
  }
  group_barrier();
  UNROLL for (int i = 0; i < length; i++) x[i] = results[i];
}
