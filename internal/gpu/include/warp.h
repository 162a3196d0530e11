// A barrier for the work-items that share a table in local memory, 32 at a time.

#include "fold.h"

// The whole group must call it, since it is the group's barrier where there are no warps.
#if WARP_SIZE > 1
#define warp_barrier() asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")
#else
#define warp_barrier() group_barrier()
#endif
