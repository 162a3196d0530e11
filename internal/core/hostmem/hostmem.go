// Package hostmem allocates Go memory whose size a caller chose. Running out of memory ends a Go program, so it
// first makes sure that the request fits. It also has the collector keep up with large arrays.
//
// Arrays live in Go's heap because only the collector knows when a user has dropped the last slice of one.
package hostmem

import (
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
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

	// A check takes a few microseconds, so smaller requests are sampled, about once in so many bytes.
	// The sampling is random, since goroutines would contend for a counter.
	bytesPerCheck = 1 << 20
)

// Capacity returns the most memory that this process could get, or 0 if that is unknown.
var Capacity = sync.OnceValue(func() int64 {
	const narrowAddresses = 2 << 30 // what every 32-bit system gives a process
	capacity := systemCapacity()
	if (unsafe.Sizeof(uintptr(0)) == 4 || runtime.GOARCH == "wasm") && (capacity == 0 || capacity > narrowAddresses) {
		return narrowAddresses
	}
	return capacity
})

// DropCaches is called when memory is short. Set it in an init function.
var DropCaches = func() {}

var (
	admitting sync.RWMutex // shared from a check until its allocation shows in the runtime's figures
	pending   atomic.Int64 // the bytes of those allocations
	short     atomic.Bool  // the last check failed, so no request goes unchecked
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

// Check returns the error of Make, for bytes that will be allocated in another way: by a driver, or in small pieces.
func Check(size int) error { return admit(int64(size), func() {}) }

// admit calls allocate if size more bytes fit, or do once the caches and the garbage are gone.
func admit(size int64, allocate func()) error {
	if Capacity() == 0 || size <= Capacity() {
		if collectIfDue(size) {
			defer releaseSurplus(size)
		}
		if allocateIfFits(size, allocate, admitting.RLocker()) {
			return nil
		}
		DropCaches()
		debug.FreeOSMemory()
		if allocateIfFits(size, allocate, &admitting) {
			return nil
		}
	}
	h := readHeap()
	if h.withinCapacity(size) {
		return errs.Newf(errs.ErrOutOfMemory, "out of memory: the system will not map %d bytes more, as under ulimit -v: "+
			"the process holds %d, and keeps the addresses of %d that it has freed", size, h.resident, h.released)
	}
	return errs.Newf(errs.ErrOutOfMemory, "out of memory: the host cannot give %d bytes more: the process holds %d, of at most %d",
		size, h.resident, Capacity())
}

func allocateIfFits(size int64, allocate func(), lock sync.Locker) bool {
	lock.Lock()
	defer lock.Unlock()
	defer pending.Add(-size)
	fits := readHeap().fits(pending.Add(size))
	if short.CompareAndSwap(fits, !fits); fits {
		allocate()
	}
	return fits
}

// withinCapacity leaves a sixteenth for the kernel, the program's code and the requests that go unchecked.
func (h heap) withinCapacity(size int64) bool {
	return Capacity() == 0 || h.resident+size <= Capacity()/16*15
}

func (h heap) fits(size int64) bool {
	if !h.withinCapacity(size) {
		return false
	}
	// Addresses can run out first, as under ulimit -v. The heap's free ones may be in fragments, so there must be new
	// ones for the request. The heap never gives them back, so while it is busy, some are left for after a refusal.
	const arena = 64 << 20 // it takes them in multiples of this
	wanted := (size + 2*arena - 1) / arena * arena
	if h.objects > size/8 && h.free+h.released < 4*size+h.objects {
		wanted += arena + min(size, 6*arena)
	}
	return wanted < math.MaxInt && canMap(int(wanted))
}
