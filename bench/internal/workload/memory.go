package workload

import "runtime"

// Allocated returns the bytes that a call allocates when no earlier call has left it scratch memory.
func Allocated(call func()) uint64 {
	runtime.GC()
	runtime.GC() // a sync.Pool outlives one collection
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
