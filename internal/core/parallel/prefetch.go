package parallel

import (
	"sync/atomic"
	"unsafe"
)

// A Forecast is a list of the arrays that later loops will read, each from start to end. It does not keep them alive,
// since a prefetch does not mind memory that has been freed.
type Forecast struct {
	start, size int64
	total       int64 // the size of this array and the later ones
	later       *Forecast
}

// Prepend returns the forecast of data and then of f, which may be nil.
func (f *Forecast) Prepend(data []byte) *Forecast {
	first := &Forecast{start: int64(uintptr(unsafe.Pointer(unsafe.SliceData(data)))), size: int64(len(data)), later: f}
	if first.total = first.size; f != nil {
		first.total += f.total
	}
	return first
}

var expected struct {
	_ linePadding
	atomic.Pointer[Forecast]
	_ linePadding
}

// Expect says what follows the next loops of a [Hold]. Helpers that wait for work prefetch their partitions of it,
// so that memory is not idle between loops.
func Expect(f *Forecast) {
	if isHeld() && expected.Load() != f {
		expected.Store(f)
	}
}

// A prefetcher is how far a helper has come in a forecast.
type prefetcher struct {
	array *Forecast
	done  int64 // bytes of its partition
}

// prefetchLimit is how many bytes a helper may get ahead: half of a Xeon's second-level cache.
const prefetchLimit = 1 << 20

// next returns the address of some more bytes in one of count partitions of f's arrays, unless that is far enough ahead.
func (p *prefetcher) next(f *Forecast, index, count, bytes int64) (address uintptr, ok bool) {
	lead := func() int64 { return (f.total-p.array.total)/count + p.done }
	if p.array == nil || p.array.total > f.total || lead() > 2*prefetchLimit { // the loops have overtaken it, or begun again
		*p = prefetcher{array: f}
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
func (p *prefetcher) run(f *Forecast, index, count int, interrupted func() bool) {
	const step = 1024
	for f != nil && !interrupted() {
		address, ok := p.next(f, int64(index), int64(count), step)
		if !ok {
			return
		}
		prefetch(address, step)
	}
}
