// Hopper's barriers, clusters and copy engine (TMA), for modules whose Capability is gpu.Hopper. wgmma.h has its products.
// Shared memory is named by mma.h's shared_address.

#include "mma.h"

#define WARP_GROUP 128

// A kernel takes its tensor maps before its struct, in an array or a struct that it declares GRID_CONSTANT: see gpu.LaunchMapped.
// Numbers do not belong with them, since the compiler would read those from global memory.
typedef struct ALIGNED(64) { u64 opaque[16]; } TensorMap;
#define GRID_CONSTANT const __grid_constant__

// aligned_shared returns the start of dynamic_shared, rounded up for the 128-byte swizzle. Ask for 1024 bytes more.
INLINE u32 aligned_shared(void) { return (shared_address(dynamic_shared) + 1023) & ~1023u; }

// warp_index is known by the compiler to be the same throughout a warp.
INLINE u32 warp_index(void) { return __shfl_sync(~0u, local_id() / 32, 0); }

// elect_one is true in one lane of a whole warp.
INLINE bool elect_one(void) {
  u32 elected;
  asm volatile("{ .reg .pred p; .reg .b32 lane; elect.sync lane|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

// A warp group gives up registers, or takes them, until it has count: a multiple of 8. The kernel must be
// KERNEL_RESIDENT, and each role one branch of an if that never joins the others.
#define RELEASE_REGISTERS(count) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(count))
#define CLAIM_REGISTERS(count) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(count))

// await_earlier_kernels lets a kernel start while the one before it runs, in a graph or on a stream. If one kernel of a
// module calls it, all must, in every thread that touches global memory and before it does. Prefetches to L2 may come
// first. The module must have no RESTRICT pointers, whose loads could be moved above it. The comment marks the module.
INLINE void await_earlier_kernels(void) { asm volatile("griddepcontrol.wait; // tenon" ::: "memory"); }

// admit_next_kernel lets the next kernel start, and wait in its turn, once every group has called it or ended.
INLINE void admit_next_kernel(void) { asm volatile("griddepcontrol.launch_dependents;"); }

// A named barrier, from 1 to 15, joins so many threads. Those that only arrive do not wait.
INLINE void named_sync(u32 name, u32 threads) { asm volatile("bar.sync %0, %1;" :: "r"(name), "r"(threads) : "memory"); }
INLINE void named_arrive(u32 name, u32 threads) { asm volatile("bar.arrive %0, %1;" :: "r"(name), "r"(threads) : "memory"); }

// Clusters. A kernel that is launched without them is in clusters of one group.

INLINE u32 cluster_rank(void) {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

// cluster_sync joins all threads of the cluster that have not ended, and orders their memory accesses.
INLINE void cluster_sync(void) { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// peer_address names the same place in another group's shared memory. That group must not end before the access does.
INLINE u32 peer_address(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

// An mbarrier is 8 bytes of shared memory. A phase of it ends when it has had its arrivals, and the bytes that it expects.

// After mbarrier_init come publish_mbarriers, and a barrier of the group or the cluster.
INLINE void mbarrier_init(u32 barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(barrier), "r"(arrivals) : "memory");
}
INLINE void publish_mbarriers(void) { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

INLINE void mbarrier_arrive(u32 barrier) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(barrier) : "memory"); }
INLINE void mbarrier_arrive_at(u32 barrier, u32 rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" :: "r"(peer_address(barrier, rank)) : "memory");
}

// mbarrier_expect arrives, and makes the phase wait for copies of so many bytes. A box counts whole, even past an edge.
INLINE void mbarrier_expect(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
}

// mbarrier_wait waits for the end of the phase of this parity. The first phase is 0, and a wait for 1 before it passes at once.
INLINE void mbarrier_wait(u32 barrier, u32 parity) {
  asm volatile("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra AGAIN; }"
               :: "r"(barrier), "r"(parity) : "memory");
}

// A Ring is a place in a circle of stages, with the parity of the lap.
template <int COUNT> struct Ring {
  u32 stage = 0, parity = 0;
  __device__ void advance() {
    if (++stage == COUNT) stage = 0, parity ^= 1;
  }
};

// TMA. One thread starts a copy of a map's box, from the coordinates given, innermost first. They may be outside the array.
// Its place in shared memory is a multiple of 128 bytes, and of 1024 for the 128-byte swizzle, which is mma.h's swizzled.

INLINE void prefetch_map(const TensorMap* map) { asm volatile("prefetch.tensormap [%0];" :: "l"(map) : "memory"); }

// Hints for the L2 cache.
#define EVICT_NORMAL 0x1000000000000000ull
#define EVICT_FIRST 0x12f0000000000000ull

#define TMA_LOAD(rank, mode) "cp.async.bulk.tensor." #rank "d.shared::cluster.global" mode ".mbarrier::complete_tx::bytes"
#define UNPACK(...) __VA_ARGS__

// DEFINE_TMA defines these for a rank, here 2:
//
//   tma_load_2d(u32 to, const TensorMap*, u32 barrier, coordinates…, u64 hint = EVICT_NORMAL)
//   tma_multicast_2d(u32 to, const TensorMap*, u32 barrier, u16 ranks, coordinates…)   to each group whose bit is set
//   tma_store_2d(const TensorMap*, u32 from, coordinates…)
#define DEFINE_TMA(rank, parameters, list, ...)                                                                             \
  INLINE void tma_load_##rank##d(u32 to, const TensorMap* map, u32 barrier, UNPACK parameters, u64 hint = EVICT_NORMAL) {   \
    asm volatile(TMA_LOAD(rank, "") ".L2::cache_hint [%0], [%1, " list "], [%2], %3;"                                       \
                 :: "r"(to), "l"(map), "r"(barrier), "l"(hint), __VA_ARGS__ : "memory");                                    \
  }                                                                                                                         \
  INLINE void tma_multicast_##rank##d(u32 to, const TensorMap* map, u32 barrier, u16 ranks, UNPACK parameters) {            \
    asm volatile(TMA_LOAD(rank, "") ".multicast::cluster [%0], [%1, " list "], [%2], %3;"                                   \
                 :: "r"(to), "l"(map), "r"(barrier), "h"(ranks), __VA_ARGS__ : "memory");                                   \
  }                                                                                                                         \
  INLINE void tma_store_##rank##d(const TensorMap* map, u32 from, UNPACK parameters) {                                      \
    asm volatile("cp.async.bulk.tensor." #rank "d.global.shared::cta.bulk_group [%1, " list "], [%0];"                      \
                 :: "r"(from), "l"(map), "n"(0), "n"(0), __VA_ARGS__ : "memory");                                           \
  }

DEFINE_TMA(2, (i32 x, i32 y), "{%4,%5}", "r"(x), "r"(y))
DEFINE_TMA(3, (i32 x, i32 y, i32 z), "{%4,%5,%6}", "r"(x), "r"(y), "r"(z))
DEFINE_TMA(4, (i32 x, i32 y, i32 z, i32 w), "{%4,%5,%6,%7}", "r"(x), "r"(y), "r"(z), "r"(w))
DEFINE_TMA(5, (i32 x, i32 y, i32 z, i32 w, i32 v), "{%4,%5,%6,%7,%8}", "r"(x), "r"(y), "r"(z), "r"(w), "r"(v))

// A thread that has written shared memory calls fence_async before the barrier after which TMA or wgmma reads it.
INLINE void fence_async(void) { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// commit_stores closes a batch of this thread's tma_stores.
// AWAIT_STORE_READS waits until all but the latest pending batches have left shared memory. A group must not end before that.
INLINE void commit_stores(void) { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
#define AWAIT_STORE_READS(pending) asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(pending) : "memory")

// store_matrices is the reverse of mma.h's load_matrices.
INLINE void store_matrices(u32 address, const u32 words[4], bool transposed) {
  if (transposed) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1,%2,%3,%4};"
                 :: "r"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};"
                 :: "r"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
  }
}
