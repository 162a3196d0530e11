// Hints that start a fetch early, for kernels so short that their time is that of their trips to memory.

#if IS_CUDA
INLINE void prefetch_l1(GLOBAL const void* p) { asm volatile("prefetch.global.L1 [%0];" ::"l"(p)); }
// The second-level cache is coherent, so in a graph a kernel that begins with this does it while the one before still runs.
INLINE void prefetch_l2(GLOBAL const void* p) { asm volatile("prefetch.global.L2 [%0];" ::"l"(p)); }
#else
#define prefetch_l1(p)
#define prefetch_l2(p)
#endif
