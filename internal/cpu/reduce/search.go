package reduce

import (
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/tensor"
)

// A search is a call of SearchSorted.
type search struct {
	places         []int64
	dtype          tensor.DType
	sorted, values unsafe.Pointer
	length         int
	rightmost      bool
}

// SearchSorted sets each of places to where an element of values belongs among the length elements of sorted. Both are dense.
func SearchSorted(places []int64, dt tensor.DType, sorted unsafe.Pointer, length int, values unsafe.Pointer, rightmost bool) {
	const stepCost, grain = 64, 1024
	s := search{places, dt, sorted, values, length, rightmost}
	if repaysThreads(costOf(len(places), stepCost*(1+bits.Len(uint(length))))) {
		own := s
		parallel.For(len(places), grain, own.run)
	} else {
		s.run(0, len(places))
	}
}

func (s *search) run(first, end int) {
	switch s.dtype.Size() {
	case 1:
		searchSorted[uint8](s, first, end)
	case 2:
		searchSorted[uint16](s, first, end)
	case 4:
		searchSorted[uint32](s, first, end)
	default:
		searchSorted[uint64](s, first, end)
	}
}

// searchSorted takes a step for several values in turn, with no branch on the data, so that their cache misses overlap.
func searchSorted[W word](s *search, first, end int) {
	var keys [32]uint64
	o, sorted, values := orderingOf[W](s.dtype), unsafe.Slice((*W)(s.sorted), s.length), unsafe.Slice((*W)(s.values), end)
	tie := uint64(numeric.OneIf(s.rightmost))
	for ; first < end; first += len(keys) {
		places := s.places[first:min(first+len(keys), end)]
		for i := range places {
			keys[i], places[i] = uint64(o.key(values[first+i])), 0
		}
		for left := int64(len(sorted)); left > 0; left /= 2 {
			for i, low := range places {
				_, before := bits.Sub64(uint64(o.key(sorted[low+left>>1])), keys[i%len(keys)], tie)
				places[i] = low + (left-left>>1)&-int64(before)
			}
		}
	}
}
