package view

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
)

// FindOverlap returns the indices of two of the handles that share a byte, the lower first.
// It takes about linear time for views that tile an array, even if they interleave, as its columns do.
func FindOverlap(handles []*Handle) (i, j int, found bool) {
	if len(handles) <= fewViews {
		for j, b := range handles {
			for i, a := range handles[:j] {
				if Near(&a.view, &b.view) && Overlap(&a.view, &b.view) {
					return i, j, true
				}
			}
		}
		return 0, 0, false
	}
	ranges := make([]byteRange, 0, len(handles))
	for i, h := range handles {
		if h.view.Len > 0 {
			ranges = append(ranges, byteRange{i, h.view.Low, h.view.High})
		}
	}
	return overlapAmong(handles, ranges, ^uint64(0))
}

const fewViews = 8

// A byteRange covers the addresses of one view, or their remainders by some period.
type byteRange struct {
	index     int
	low, high uint64
}

// overlapAmong looks within each cluster of ranges that cross. The views of a large cluster interleave,
// so it compares their addresses again, modulo the largest stride that is less than period.
func overlapAmong(handles []*Handle, ranges []byteRange, period uint64) (i, j int, found bool) {
	slices.SortFunc(ranges, func(a, b byteRange) int { return cmp.Compare(a.low, b.low) })
	for len(ranges) > 0 && !found {
		n, end := 1, ranges[0].high
		for ; n < len(ranges) && ranges[n].low < end; n++ {
			end = max(end, ranges[n].high)
		}
		cluster := ranges[:n]
		if stride := largestStride(handles, cluster, period); n > fewViews && stride > 0 {
			i, j, found = overlapAmong(handles, remainders(handles, cluster, stride), stride)
		} else {
			i, j, found = overlapInPairs(handles, cluster)
		}
		ranges = ranges[n:]
	}
	return i, j, found
}

func overlapInPairs(handles []*Handle, ranges []byteRange) (i, j int, found bool) {
	for at, a := range ranges {
		for _, b := range ranges[at+1:] {
			if b.low >= a.high {
				break
			}
			if a.index != b.index && Overlap(&handles[a.index].view, &handles[b.index].view) {
				return min(a.index, b.index), max(a.index, b.index), true
			}
		}
	}
	return 0, 0, false
}

func (v *View) byteStride(axis int) uint64 {
	return uint64(numeric.Abs(v.Strides[axis]) * v.Width)
}

func largestStride(handles []*Handle, ranges []byteRange, below uint64) (largest uint64) {
	for _, r := range ranges {
		v := &handles[r.index].view
		for axis := range v.Rank {
			if stride := v.byteStride(axis); v.Extent(axis) > 1 && stride < below {
				largest = max(largest, stride)
			}
		}
	}
	return largest
}

// remainders covers each view's addresses modulo period, with two ranges where they wrap around.
func remainders(handles []*Handle, ranges []byteRange, period uint64) (covers []byteRange) {
	for _, r := range ranges {
		v := &handles[r.index].view
		low, length := v.Low%period, uint64(v.Width)
		for axis := range v.Rank {
			length += uint64(v.Extent(axis)-1) * (v.byteStride(axis) % period)
		}
		if length >= period {
			low, length = 0, period
		}
		covers = append(covers, byteRange{r.index, low, min(low+length, period)})
		if low+length > period {
			covers = append(covers, byteRange{r.index, 0, low + length - period})
		}
	}
	return covers
}
