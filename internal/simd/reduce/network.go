package reduce

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
)

// NetworkLanes is the number of lines that a [Network] sorts at once.
const NetworkLanes = 8

// A NetworkRow has one position of each line.
type NetworkRow = [NetworkLanes]int64

// A Network is Batcher's odd-even merge sort, which has no branch. It keeps the comparators for the last length.
type Network struct {
	length      int
	comparators []comparator
}

// A comparator has the byte offsets of two rows.
type comparator struct{ low, high uint32 }

// Sort sorts each column of some rows. There are at least 2, and few enough for one call of assembly.
func (n *Network) Sort(tier isa.Tier, rows []NetworkRow) {
	if n.length != len(rows) {
		n.length, n.comparators = len(rows), n.comparators[:0]
		const block = 256 // rows that stay in the first-level cache
		for first := 0; first < n.length; first += block {
			n.addMerges(first, min(first+block, n.length), 1)
		}
		n.addMerges(0, n.length, block)
	}
	runNetwork[tier](unsafe.Pointer(&rows[0]), unsafe.Pointer(&n.comparators[0]), len(n.comparators))
}

// addMerges sorts a range of rows whose runs of some length, a power of two, are sorted already.
func (n *Network) addMerges(first, end, run int) {
	const rowBytes = uint32(unsafe.Sizeof(NetworkRow{}))
	for ; run < end-first; run *= 2 {
		for gap := run; gap > 0; gap /= 2 {
			for low := first; low+gap < end; low++ {
				// After a merge's first step, the rows pair up the other way round.
				if (low&gap == 0) == (gap == run) && low^(low+gap) < 2*run {
					n.comparators = append(n.comparators, comparator{uint32(low) * rowBytes, uint32(low+gap) * rowBytes})
				}
			}
		}
	}
}

func runNetworkGeneric(rows, comparators unsafe.Pointer, count int) {
	for _, c := range unsafe.Slice((*comparator)(comparators), count) {
		low, high := (*NetworkRow)(unsafe.Add(rows, c.low)), (*NetworkRow)(unsafe.Add(rows, c.high))
		for i := range low {
			low[i], high[i] = min(low[i], high[i]), max(low[i], high[i])
		}
	}
}
