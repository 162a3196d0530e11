// Package loop reduces a walk over strided operands to as few nested loops as possible.
// The CPU and GPU engines all start from it.
package loop

import "github.com/tenon/tenon/internal/core/numeric"

// The most axes and operands that a Nest holds.
const (
	MaxRank     = 8
	MaxOperands = 4
)

// A Nest visits every index i of Shape[:Rank]. For i, operand k's element is at
//
//	Offsets[k] + i[0]*Strides[k][0] + … + i[Rank-1]*Strides[k][Rank-1]
//
// Operand 0 is the destination. A Nest must not be empty: every dimension is at least 1.
type Nest struct {
	Rank, Operands int
	Shape          [MaxRank]int
	Offsets        [MaxOperands]int
	Strides        [MaxOperands][MaxRank]int
}

// Reset starts a walk over shape, with no operands.
func (n *Nest) Reset(shape []int) {
	n.Rank, n.Operands = len(shape), 0
	copy(n.Shape[:], shape)
}

// Add adds an operand whose shape broadcasts to the nest's by NumPy's rule.
func (n *Nest) Add(shape, strides []int, offset int) {
	own := &n.Strides[n.Operands]
	*own = [MaxRank]int{}
	lead := n.Rank - len(shape)
	for axis, dim := range shape {
		if dim != 1 {
			own[lead+axis] = strides[axis]
		}
	}
	n.Offsets[n.Operands] = offset
	n.Operands++
}

// Len returns the number of indices.
func (n *Nest) Len() int { return numeric.Product(n.Shape[:n.Rank]) }

// Simplify reorders and reverses axes so that operand 0 is walked in address order, then merges them.
func (n *Nest) Simplify() {
	for axis := range n.Rank {
		if n.Strides[0][axis] < 0 {
			n.Reverse(axis)
		}
		for a := axis; a > 0 && n.Strides[0][a-1] < n.Strides[0][a]; a-- {
			n.Swap(a-1, a)
		}
	}
	n.Merge()
}

// Merge drops axes of length 1 and joins neighbours that every operand walks as one.
// It keeps the order of the walk, and leaves at least one axis.
func (n *Nest) Merge() {
	kept := 0
	for axis := range n.Rank {
		dim := n.Shape[axis]
		switch {
		case dim == 1:
			continue
		case kept > 0 && n.continues(kept-1, axis):
			n.Shape[kept-1] *= dim
		default:
			n.Shape[kept] = dim
			kept++
		}
		for k := range n.Operands {
			n.Strides[k][kept-1] = n.Strides[k][axis]
		}
	}
	if kept == 0 {
		kept, n.Shape[0] = 1, 1
		for k := range n.Operands {
			n.Strides[k][0] = 1
		}
	}
	n.Rank = kept
}

// Swap exchanges two axes.
func (n *Nest) Swap(a, b int) {
	n.Shape[a], n.Shape[b] = n.Shape[b], n.Shape[a]
	for k := range n.Operands {
		n.Strides[k][a], n.Strides[k][b] = n.Strides[k][b], n.Strides[k][a]
	}
}

// Reverse walks an axis from its other end.
func (n *Nest) Reverse(axis int) {
	for k := range n.Operands {
		n.Offsets[k] += (n.Shape[axis] - 1) * n.Strides[k][axis]
		n.Strides[k][axis] = -n.Strides[k][axis]
	}
}

func (n *Nest) continues(outer, inner int) bool {
	for k := range n.Operands {
		if n.Strides[k][outer] != n.Strides[k][inner]*n.Shape[inner] {
			return false
		}
	}
	return true
}

// A Cursor counts through the leading axes of a Nest, leaving the others to an inner loop.
type Cursor struct {
	Offsets [MaxOperands]int // of each operand, at the current index
	index   [MaxRank]int
	axes    int
}

// Seek places c at the position'th index, in row-major order, of n's first axes.
func (c *Cursor) Seek(n *Nest, axes, position int) {
	c.axes, c.Offsets, c.index = axes, n.Offsets, [MaxRank]int{}
	for axis := axes - 1; axis >= 0 && position > 0; axis-- {
		position, c.index[axis] = position/n.Shape[axis], position%n.Shape[axis]
		for k := range n.Operands {
			c.Offsets[k] += c.index[axis] * n.Strides[k][axis]
		}
	}
}

// Next moves c to the following index, and from the last one back to the first.
func (c *Cursor) Next(n *Nest) {
	for axis := c.axes - 1; axis >= 0; axis-- {
		step := 1
		if c.index[axis]+1 == n.Shape[axis] {
			step = -c.index[axis]
		}
		c.index[axis] += step
		for k := range n.Operands {
			c.Offsets[k] += step * n.Strides[k][axis]
		}
		if step > 0 {
			return
		}
	}
}
