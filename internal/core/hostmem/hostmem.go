// Package hostmem allocates Go memory whose size a caller chose. Running out of memory ends a Go program,
// so it first makes sure that the request fits beside everything else that the process holds.
package hostmem

import (
	"math"
	"math/rand/v2"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
)

// MaxBytes is the size of the largest allocation.
const MaxBytes = min(1<<46, math.MaxInt/2)

const (
	// Less than this is like any other Go value, and is never refused.
	smallestChecked = 4 << 10

	// A check takes a microsecond or two, so smaller requests share one for about so many bytes.
	// They draw lots for it, since a counter would be a cache line for goroutines to fight over.
	bytesPerCheck = 1 << 20
)

// Capacity returns the most memory that this process could get, or 0 if that is unknown.
var Capacity = sync.OnceValue(func() int64 {
	const narrowAddresses = 2 << 30 // what every 32-bit system gives a process
	capacity := systemCapacity()
	if unsafe.Sizeof(uintptr(0)) == 4 && (capacity == 0 || capacity > narrowAddresses) {
		return narrowAddresses
	}
	return capacity
})

// DropCaches is called when memory is short. Set it in an init function.
var DropCaches = func() {}

var (
	admitted sync.RWMutex // shared from a check until its allocation shows in the runtime's figures
	pending  atomic.Int64 // the bytes of those allocations
	outside  atomic.Int64 // see Reserve
	short    atomic.Bool  // the last check failed, so no request goes unchecked
)

// Make is make([]T, n), or an error that matches ErrOutOfMemory.
func Make[T any](n int) (made []T, err error) {
	width := max(int(unsafe.Sizeof(made[0])), 1)
	if uint(n) > uint(MaxBytes/width) {
		return nil, errs.Newf(errs.ErrOutOfMemory, "out of memory: %d elements of %d bytes are more than one allocation can hold", uint(n), width)
	}
	size := n * width
	if size < smallestChecked || size < bytesPerCheck && rand.IntN(bytesPerCheck) >= size && !short.Load() {
		return make([]T, n), nil
	}
	err = admit(int64(size), func() { made = make([]T, n) })
	return made, err
}

// Reserve counts, until Unreserve, memory that is about to be allocated in another way: by a driver, or in small pieces.
func Reserve(size int) error { return admit(int64(size), func() { outside.Add(int64(size)) }) }

// Unreserve undoes Reserve.
func Unreserve(size int) { outside.Add(-int64(size)) }

func admit(size int64, allocate func()) error {
	try := func() (held int64, fitted bool) {
		defer pending.Add(-size)
		if held, fitted = fits(pending.Add(size)); fitted {
			allocate()
		}
		if short.Load() == fitted {
			short.Store(!fitted)
		}
		return held, fitted
	}
	admitted.RLock()
	held, fitted := try()
	admitted.RUnlock()
	if !fitted && (Capacity() == 0 || size <= Capacity()) {
		admitted.Lock()
		defer admitted.Unlock()
		if held, fitted = try(); !fitted {
			DropCaches()
			debug.FreeOSMemory()
			held, fitted = try()
		}
	}
	if fitted {
		return nil
	}
	return errs.Newf(errs.ErrOutOfMemory, "out of memory: the host cannot give %d bytes more: the process holds %d, of at most %d", size, held, Capacity())
}

// fits reports whether the process can take so many more bytes, and what it holds now.
func fits(size int64) (held int64, ok bool) {
	held, reusable := runtimeMemory()
	held += outside.Load()
	spare := Capacity() / 16 // for the kernel, the program's code and the requests that go unchecked
	if spare > 0 && held+size > Capacity()-spare {
		return held, false
	}
	// A process can also run out of addresses, or meet a limit such as ulimit's. The runtime maps whole arenas.
	const arena = 64 << 20
	mapped := size + min(spare, 2*arena)
	return held, size <= reusable || mapped < math.MaxInt && canMap(int(mapped))
}

var readings = struct {
	sync.Mutex
	samples []metrics.Sample
}{samples: []metrics.Sample{
	{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
}}

// runtimeMemory returns what Go has from the system, garbage included, and the addresses that it can use again.
func runtimeMemory() (held, reusable int64) {
	readings.Lock()
	defer readings.Unlock()
	metrics.Read(readings.samples)
	read := func(i int) int64 { return int64(readings.samples[i].Value.Uint64()) }
	return read(0) - read(1), read(1) + read(2)
}
