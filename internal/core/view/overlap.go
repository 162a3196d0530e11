package view

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
)

// Same reports whether a and b put every index in the same place.
func Same(a, b *View) bool {
	if a == b {
		return true
	}
	if a.Device != b.Device || a.Width != b.Width || a.Rank != b.Rank || a.Buffer == nil || b.Buffer == nil {
		return false
	}
	for axis, dim := range a.Dims() {
		if dim != b.Shape[axis] || dim > 1 && a.Strides[axis] != b.Strides[axis] {
			return false
		}
	}
	spaceA, startA := a.address()
	spaceB, startB := b.address()
	return spaceA == spaceB && startA == startB
}

// Near is a quick test that is true of all views that overlap, and of few others.
func Near(a, b *View) bool { return a.Low < b.High && b.Low < a.High }

// Overlap reports whether a and b share a byte. Where that is very costly to settle, it says that they do.
// It compares addresses, since two buffers can wrap one piece of memory.
func Overlap(a, b *View) bool {
	if a.Device != b.Device || a.Buffer == nil || b.Buffer == nil || a.Len == 0 || b.Len == 0 {
		return false
	}
	spaceA, startA := a.address()
	spaceB, startB := b.address()
	lowA, highA := a.Span()
	lowB, highB := b.Span()
	firstA, lastA := startA+int64(lowA*a.Width), startA+int64((highA+1)*a.Width-1)
	firstB, lastB := startB+int64(lowB*b.Width), startB+int64((highB+1)*b.Width-1)
	if spaceA != spaceB || lastA < firstB || lastB < firstA {
		return false
	}
	return a.Dense && b.Dense || interleavedOverlap(a, b, lastB-firstA)
}

func (v *View) address() (space uint64, start int64) {
	if v.Data != nil {
		return 0, int64(uintptr(v.Data))
	}
	space, base := v.Buffer.Address()
	return space, int64(base) + int64(v.Offset*v.Width)
}

// StartsAtMultiple reports whether the address of v's element at index 0, if it has one, is a multiple of some bytes.
func (v *View) StartsAtMultiple(bytes int) bool {
	if v.Buffer == nil {
		return true
	}
	_, start := v.address()
	return uint64(start)%uint64(bytes) == 0
}

// A term is step × n, for any n from 0 to most.
type term struct{ step, most int64 }

// interleavedOverlap settles whether views with crossing spans, such as two columns of a matrix, share a byte.
// Walking up from a's first byte and down from b's last, they do if some steps add up to the distance between those.
func interleavedOverlap(a, b *View, distance int64) bool {
	var space [2*MaxRank + 1]term
	terms := append(space[:0], term{1, int64(a.Width + b.Width - 2)})
	for _, v := range [...]*View{a, b} {
		for axis, stride := range v.Steps() {
			dim, step := v.Extent(axis), int64(numeric.Abs(stride)*v.Width)
			if dim == 1 || step == 0 {
				continue
			}
			if i := slices.IndexFunc(terms, func(t term) bool { return t.step == step }); i >= 0 {
				terms[i].most += int64(dim - 1)
			} else {
				terms = append(terms, term{step, int64(dim - 1)})
			}
		}
	}
	slices.SortFunc(terms, func(x, y term) int { return cmp.Compare(y.step, x.step) })
	budget := 1 << 16
	return reachable(terms, distance, &budget)
}

func reachable(terms []term, target int64, budget *int) bool {
	if len(terms) == 0 {
		return target == 0
	}
	var rest int64
	for _, t := range terms[1:] {
		rest += t.step * t.most
	}
	first := terms[0]
	for n := min(first.most, target/first.step); n >= 0 && target-n*first.step <= rest; n-- {
		if *budget--; *budget < 0 || reachable(terms[1:], target-n*first.step, budget) {
			return true
		}
	}
	return false
}
