package hostmem

import (
	"math"
	"runtime"
	"runtime/debug"
	"unsafe"
)

// A process can run out of addresses before it runs out of memory, as under ulimit -v. Go's heap never gives
// addresses back, so a request then fits only if the heap has an unbroken run of free ones.

const (
	arena     = 64 << 20 // the heap takes addresses in multiples of this
	piece     = 1 << 20
	fragments = 16 << 20 // so many of the heap's free addresses are taken to lie in runs shorter than a piece
)

// hasAddresses reports whether size bytes certainly have a place. It leaves the rest of the program two arenas.
func (h heap) hasAddresses(size int64) bool {
	grown := (size + 3*arena - 1) / arena * arena
	return grown < math.MaxInt && canMap(int(grown)) || size <= piece && h.pieces() > 0
}

// pieces returns how many pieces can be allocated with no risk. If the estimate is wrong, the heap can still grow once.
func (h heap) pieces() int64 {
	if !canMap(arena + 8*piece) {
		return 0
	}
	return max(h.free+h.released-fragments, 0) / piece
}

// hasFreeRun reports whether the heap has size free bytes in a row. The runtime does not say, but it allocates
// at the lowest free address, so pieces that it hands out one after another trace the runs.
func (h heap) hasFreeRun(size int64) bool {
	wanted := size/piece + 2 // one to round up, and one for what other goroutines allocate meanwhile
	if h.pieces() < wanted {
		return false
	}
	defer debug.FreeOSMemory()
	return h.traceRun(wanted)
}

// traceRun allocates pieces until so many lie in a row, or the heap has grown. They are garbage when it returns.
//
//go:noinline
func (h heap) traceRun(wanted int64) bool {
	taken := make([]*[piece]byte, h.pieces())
	var run int64
	var end uintptr
	for i := range taken {
		taken[i] = new([piece]byte)
		start := uintptr(unsafe.Pointer(taken[i]))
		if start != end {
			run = 0
		}
		run, end = run+1, start+piece
		if run == wanted || readHeap().total > h.total+3*piece {
			break
		}
	}
	runtime.KeepAlive(taken)
	return run == wanted
}
