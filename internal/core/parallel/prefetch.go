package parallel

import (
	"sync/atomic"
	"unsafe"
)

// A PrefetchPlan is a list of the arrays that later loops will read, each from start to end. It does not keep them alive,
// since a prefetch does not mind memory that has been freed.
type PrefetchPlan struct {
	start, size int64
	total       int64 // the size of this array and the later ones
	later       *PrefetchPlan
}

// Prepend returns a list of data and then the arrays of plan, which may be nil.
func (plan *PrefetchPlan) Prepend(data []byte) *PrefetchPlan {
	first := &PrefetchPlan{start: int64(uintptr(unsafe.Pointer(unsafe.SliceData(data)))), size: int64(len(data)), later: plan}
	if first.total = first.size; plan != nil {
		first.total += plan.total
	}
	return first
}

var expected struct {
	_ linePadding
	atomic.Pointer[PrefetchPlan]
	_ linePadding
}

// Expect says what follows the next loops of a [Hold]. Helpers that wait for work prefetch their partitions of it,
// so that memory is not idle between loops.
func Expect(plan *PrefetchPlan) {
	if isHeld() && expected.Load() != plan {
		expected.Store(plan)
	}
}

// A prefetcher is how far a helper has come in a plan.
type prefetcher struct {
	array *PrefetchPlan
	done  int64 // bytes of its partition
}

// prefetchLimit is how many bytes a helper may get ahead: half of a Xeon's second-level cache.
const prefetchLimit = 1 << 20

// next returns the address of some more bytes in one of count partitions of plan's arrays, unless that is far enough ahead.
func (p *prefetcher) next(plan *PrefetchPlan, index, count, bytes int64) (address uintptr, ok bool) {
	lead := func() int64 { return (plan.total-p.array.total)/count + p.done }
	if p.array == nil || p.array.total > plan.total || lead() > 2*prefetchLimit { // the loops have overtaken it, or begun again
		*p = prefetcher{array: plan}
	}
	for p.done >= p.array.size/count {
		if p.array.later == nil {
			return 0, false
		}
		*p = prefetcher{array: p.array.later}
	}
	if lead() >= prefetchLimit {
		return 0, false
	}
	address = uintptr(p.array.start + p.array.size/count*index + p.done)
	p.done += bytes
	return address, true
}

// run prefetches until it is far enough ahead, or is interrupted.
func (p *prefetcher) run(plan *PrefetchPlan, index, count int, interrupted func() bool) {
	const step = 1024
	for plan != nil && !interrupted() {
		address, ok := p.next(plan, int64(index), int64(count), step)
		if !ok {
			return
		}
		prefetch(address, step)
	}
}
