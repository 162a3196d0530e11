// In a CUDA graph a kernel may start while the one before it runs, and by default waits for that one before it touches memory.
// A module that can do more meanwhile places the wait itself: platform/cuda/dependent.go turns these comments into instructions.

#if IS_CUDA
// Every work-item of every kernel in the module must call await_in_graph before it writes global memory,
// or reads any that a kernel of the graph writes.
INLINE void await_in_graph(void) { asm volatile("// tenon: await" ::: "memory"); }

// admit_in_graph lets the next kernel start, once every group has called it or ended.
INLINE void admit_in_graph(void) { asm volatile("// tenon: admit" ::: "memory"); }
#else
#define await_in_graph()
#define admit_in_graph()
#endif
