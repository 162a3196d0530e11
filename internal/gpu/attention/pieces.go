package attention

import (
	"slices"

	"github.com/tenon/tenon/internal/gpu"
)

// The axes of an operand.
const (
	batchAxis = iota
	headAxis
	rowAxis
	rank = 4
)

// oversized reports whether c is split for the length of its sums, and has too many partials for one piece.
func (p *plan) oversized(c *Call) bool {
	return c.keys() > p.longest && p.partials(c) > gpu.PartialLimit() && c.units()*c.queries() > 1
}

// inPieces halves c until no piece is oversized.
func (e Engine) inPieces(c Call) error {
	scratch := &gpu.Recycler{Source: e.Scratch}
	e.Scratch = scratch
	for pending := []Call{c}; len(pending) > 0; {
		piece := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		plan, err := e.plan(&piece)
		if err != nil {
			return err
		}
		if plan.oversized(&piece) {
			first, second := piece.halves()
			pending = append(pending, first, second)
			continue
		}
		scratch.NextPiece()
		if err := e.run(&piece, &plan); err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) halves() (first, second Call) {
	axis, count := rowAxis, c.queries()
	for a := headAxis; a >= batchAxis; a-- {
		if c.K.Shape[a] > 1 {
			axis, count = a, c.K.Shape[a]
		}
	}
	return c.narrowed(axis, 0, count/2), c.narrowed(axis, count/2, count-count/2)
}

// narrowed returns the call for some of the batches, key heads or queries.
func (c Call) narrowed(axis, first, count int) Call {
	sharing := c.sharing()
	switch {
	case axis != rowAxis:
		c.K, c.V = c.K.narrowed(axis, first, count), c.V.narrowed(axis, first, count)
	case c.Causal: // the last query sees the last key
		keys := max(c.keys()-(c.queries()-first-count), 0)
		c.K, c.V = c.K.narrowed(axis, 0, keys), c.V.narrowed(axis, 0, keys)
	}
	if axis == headAxis {
		first, count = first*sharing, count*sharing
	}
	c.Out, c.Q, c.Mask = c.Out.narrowed(axis, first, count), c.Q.narrowed(axis, first, count), c.Mask.narrowed(axis, first, count)
	return c
}

// narrowed leaves an array that is broadcast along the axis as it is.
func (a Array) narrowed(axis, first, count int) Array {
	if axis -= rank - len(a.Shape); axis >= 0 && a.Shape[axis] > 1 {
		a.Offset += first * a.Strides[axis]
		a.Shape = slices.Clone(a.Shape)
		a.Shape[axis] = count
	}
	return a
}
