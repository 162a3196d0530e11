package reduce

import (
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
)

// A cut divides some axes, the kept or the reduced, into boxes. A box has one index on each axis before the cut one,
// a piece of that, and all of those after it.
type cut struct {
	loop.Nest
	axis          int
	piece, pieces int // the length of all pieces but the last, and their number
	inner         int // the elements in the axes after the cut one
	boxes         int
}

// A box is one part of a cut.
type box struct {
	offsets [loop.MaxOperands]int // in elements
	start   int                   // on the cut axis
	length  int                   // likewise
	count   int                   // of its elements
}

// add appends an axis, with the strides that the arrays have on it.
func (c *cut) add(dim, axis int, arrays []*Array) {
	for k, a := range arrays {
		c.Strides[k][c.Rank] = 0
		if a != nil {
			c.Strides[k][c.Rank] = a.Strides[axis]
		}
	}
	c.Shape[c.Rank] = dim
	c.Rank++
}

func (c *cut) reset(operands int) {
	c.Rank, c.Operands, c.Offsets = 0, operands, [loop.MaxOperands]int{}
}

// last returns the length of the innermost axis.
func (c *cut) last() int { return c.Shape[c.Rank-1] }

// step returns an operand's stride on the innermost axis.
func (c *cut) step(operand int) int { return c.Strides[operand][c.Rank-1] }

// flat reports whether a box lies within the innermost axis.
func (c *cut) flat() bool { return c.axis == c.Rank-1 }

// largest returns the elements in the largest box.
func (c *cut) largest() int { return c.piece * c.inner }

// divide makes boxes of at most limit elements.
func (c *cut) divide(limit int) {
	c.axis, c.inner = c.Rank-1, 1
	for c.axis > 0 && 2*c.inner*c.Shape[c.axis] <= limit {
		c.inner *= c.Shape[c.axis]
		c.axis--
	}
	c.piece, c.pieces = c.Shape[c.axis], 1
	if dim := c.piece; dim*c.inner > limit {
		const widestGroup = 64 // whole groups of vectors in every piece but the last
		if c.piece = limit / c.inner; c.piece > widestGroup {
			c.piece &^= widestGroup - 1
		}
		c.pieces = (dim-1)/c.piece + 1
	}
	c.boxes = c.pieces * numeric.Product(c.Shape[:c.axis])
}

// locate sets b to the i'th box.
func (c *cut) locate(b *box, i int) {
	outer := 0
	if i >= c.pieces {
		outer, i = i/c.pieces, i%c.pieces
	}
	b.start = i * c.piece
	b.length = min(c.piece, c.Shape[c.axis]-b.start)
	b.count = b.length * c.inner
	for k := range c.Operands {
		b.offsets[k] = c.Offsets[k] + b.start*c.Strides[k][c.axis]
	}
	for axis := c.axis - 1; outer > 0; axis-- {
		index := outer % c.Shape[axis]
		outer /= c.Shape[axis]
		for k := range c.Operands {
			b.offsets[k] += index * c.Strides[k][axis]
		}
	}
}

// narrowTo leaves c one element: the i'th of the box that starts at its offsets.
func (c *cut) narrowTo(i int) {
	for axis := c.Rank - 1; axis >= 0; axis-- {
		for k := range c.Operands {
			c.Offsets[k] += i % c.Shape[axis] * c.Strides[k][axis]
		}
		i, c.Shape[axis] = i/c.Shape[axis], 1
	}
}
