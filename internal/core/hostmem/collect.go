package hostmem

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// Go lets garbage grow as large as the live heap, and takes minutes to return free pages to the system. That suits
// memory full of pointers. Arrays have none and cost almost nothing to collect, so for them both happen sooner.

// IdlePeriod is how often unused memory is looked for.
var IdlePeriod = 10 * time.Second

// WorthCollecting returns the least garbage that pays for a collection. It grows with the program's pointers.
func WorthCollecting() int64 { return readHeap().worthCollecting() }

func (h heap) worthCollecting() int64 { return 24<<20 + 4*h.scanned }

// headroom is how far the heap may outgrow what is live.
func (h heap) headroom() int64 { return h.live/8 + h.worthCollecting() }

// collectIfDue runs before an allocation, and reports whether it collected.
func collectIfDue(size int64) bool {
	h := readHeap()
	if h.resident+size > h.worthCollecting() && watching.CompareAndSwap(false, true) {
		releaseWhenIdle(h)
	}
	due := h.objects+size > h.live+h.headroom() && h.objects > h.worthCollecting()/2
	if due {
		runtime.GC()
	}
	return due
}

// releaseSurplus runs after the allocation. It gives the free pages back if there are more than the next is likely to use.
func releaseSurplus(size int64) {
	if h := readHeap(); h.free > size+h.headroom()*3/2 {
		debug.FreeOSMemory()
	}
}

var watching atomic.Bool

// releaseWhenIdle gives unused memory back to the system after each period in which the program allocates little.
// It stops once the process is too small for that to matter.
func releaseWhenIdle(before heap) {
	time.AfterFunc(IdlePeriod, func() {
		if h := readHeap(); h.allocated-before.allocated < h.headroom() {
			debug.FreeOSMemory()
		}
		if h := readHeap(); h.resident > h.worthCollecting() {
			releaseWhenIdle(h)
		} else {
			watching.Store(false)
		}
	})
}
