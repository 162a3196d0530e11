package gpu

import (
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
)

// maxIndex leaves a kernel room to round a count up to whole groups without passing 2³¹.
const maxIndex = 1<<31 - 1<<24

var loweredIndexLimit atomic.Int32

// IndexLimit returns the largest count or relative offset that one launch may handle.
func IndexLimit() int {
	if limit := loweredIndexLimit.Load(); limit != 0 {
		return int(limit)
	}
	return maxIndex
}

// LowerIndexLimit lets a test reach the paths for huge tensors with small ones, until it calls restore.
func LowerIndexLimit(limit int) (restore func()) {
	old := loweredIndexLimit.Swap(int32(limit))
	return func() { loweredIndexLimit.Store(old) }
}

// Pieces iterates over the boxes of a nest that a kernel can index in 32 bits. In each, the number of indices
// and every operand's span are at most the limit:
//
//	for pieces := gpu.Split(&nest, gpu.IndexLimit()); pieces.Next(&nest); {
//		// launch over nest
//	}
type Pieces struct {
	started, cut bool
	box, start   [loop.MaxRank]int
	shape        [loop.MaxRank]int
	offsets      [loop.MaxOperands]int
}

// Fits reports whether n is a single piece.
func Fits(n *loop.Nest, limit int) bool { return axisToCut(n, &n.Shape, limit) < 0 }

// Split returns the pieces of n. Nearly always there is one.
func Split(n *loop.Nest, limit int) Pieces {
	p := Pieces{box: n.Shape}
	for axis := axisToCut(n, &p.box, limit); axis >= 0; axis = axisToCut(n, &p.box, limit) {
		p.cut, p.shape, p.offsets = true, n.Shape, n.Offsets
		p.box[axis] = halveAligned(p.box[axis])
	}
	return p
}

// halveAligned returns about half of dim, such that long rows are cut at whole vectors.
func halveAligned(dim int) int {
	const grain = 256
	if dim > 2*grain {
		return numeric.CeilDiv(dim, 2*grain) * grain
	}
	return numeric.CeilDiv(dim, 2)
}

// axisToCut returns the axis that does most to take box past the limit, or -1 if box fits.
func axisToCut(n *loop.Nest, box *[loop.MaxRank]int, limit int) int {
	for k := range n.Operands {
		if span, widest := loop.Span(box[:n.Rank], n.Strides[k][:]); span > limit {
			return widest
		}
	}
	count, outermost := 1, -1
	for axis := n.Rank - 1; axis >= 0; axis-- {
		if box[axis] > 1 {
			count, outermost = count*box[axis], axis
		}
	}
	if count > limit {
		return outermost
	}
	return -1
}

// Next sets the shape and offsets of n, the nest that was split, to those of the following piece.
// It reports whether there was one. The rest of n must not change between calls.
func (p *Pieces) Next(n *loop.Nest) bool {
	if p.started && (!p.cut || !p.advance(n.Rank)) {
		return false
	}
	p.started = true
	if p.cut {
		n.Offsets = p.offsets
		for axis, start := range p.start[:n.Rank] {
			n.Shape[axis] = min(p.box[axis], p.shape[axis]-start)
			for k := range n.Operands {
				n.Offsets[k] += start * n.Strides[k][axis]
			}
		}
	}
	return true
}

func (p *Pieces) advance(rank int) bool {
	for axis := rank - 1; axis >= 0; axis-- {
		if p.start[axis] += p.box[axis]; p.start[axis] < p.shape[axis] {
			return true
		}
		p.start[axis] = 0
	}
	return false
}
