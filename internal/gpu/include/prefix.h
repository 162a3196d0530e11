// Running counts across a group.

#include "fold.h"

// exclusive_sum returns the sum of the earlier work-items' values, and sets *total to that of all. The whole group must
// call it. scratch holds FOLD_SCRATCH values, and is free again after the group's next barrier.
INLINE u32 exclusive_sum(u32 value, u32* total, LOCAL u32* scratch) {
  u32 earlier = 0, warp = local_id() / WARP_SIZE;
  UNROLL for (u32 mask = 1; mask < WARP_SIZE; mask *= 2) {
    u32 other = shuffle_xor(value, mask);
    if (local_id() & mask) earlier += other;
    value += other;
  }
  if (local_id() % WARP_SIZE == 0) scratch[warp] = value;
  group_barrier();
  *total = 0;
  for (u32 other = 0; other < FOLD_SCRATCH; other++) {
    if (other == warp) earlier += *total;
    *total += scratch[other];
  }
  return earlier;
}
