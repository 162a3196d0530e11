package elementwise

import (
	"math"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
)

// An access is how a kernel reaches an operand's packs. kernels/view.h explains each.
type access uint32

const (
	byValue access = iota
	alignedPacks
	shiftedPacks
	splats
	byLanes
)

// A view mirrors View in kernels/view.h.
type view struct {
	origin        int64
	access        access
	step, carries uint32
	low, reach    uint32
	value         [gpu.VectorBytes]byte
	carry         [loop.MaxRank - 1]carry
	_             uint32
}

type carry struct {
	period gpu.Divisor
	jump   uint32
}

// A layout is what decides an operand's access.
type layout struct {
	step, row int  // along the innermost axes that the operand walks as one
	flat      bool // it has no other axes
	regular   bool // its rows, and the distances between them, are whole packs
}

// layoutOf describes operand k. It merges axes for that operand alone,
// so a dense one is flat even where another is broadcast.
func layoutOf(n *loop.Nest, k, lanes int) layout {
	strides, axis := &n.Strides[k], n.Rank-1
	l := layout{step: strides[axis], row: 1}
	for ; axis >= 0 && strides[axis] == l.step*l.row; axis-- {
		l.row *= n.Shape[axis]
	}
	bits := l.row
	for _, stride := range strides[:axis+1] {
		bits |= stride
	}
	l.flat, l.regular = axis < 0, bits&(lanes-1) == 0
	return l
}

// setAxes makes v map the nest's positions to the offsets of operand k.
func (v *view) setAxes(n *loop.Nest, k int) {
	strides, period := &n.Strides[k], 1
	v.step = uint32(strides[n.Rank-1])
	for axis := n.Rank - 1; axis > 0; axis-- {
		period *= n.Shape[axis]
		if jump := strides[axis-1] - strides[axis]*n.Shape[axis]; jump != 0 {
			v.carry[v.carries] = carry{gpu.NewDivisor(period), uint32(jump)}
			v.carries++
		}
	}
}

// setAligned says that every pack is aligned, and so has no neighbour to read.
func (v *view) setAligned() { v.access, v.low, v.reach = alignedPacks, 1<<31, math.MaxUint32 }

// setInterior keeps the two vectors that cover a shifted pack inside the span of operand k.
func (v *view) setInterior(n *loop.Nest, k, lanes int) {
	low, high := 0, 1
	for axis, stride := range n.Strides[k][:n.Rank] {
		reach := stride * (n.Shape[axis] - 1)
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	v.low, v.reach = uint32(low+lanes), uint32(max(high-low-3*lanes, 0))
}
