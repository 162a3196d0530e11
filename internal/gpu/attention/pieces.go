package attention

import (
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
		e.Scratch.Reset()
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
	gqaRatio := c.gqaRatio()
	switch {
	case axis != rowAxis:
		c.K, c.V = narrow(c.K, axis, first, count), narrow(c.V, axis, first, count)
	case c.Causal: // the last query sees the last key
		keys := max(c.keys()-(c.queries()-first-count), 0)
		c.K, c.V = narrow(c.K, axis, 0, keys), narrow(c.V, axis, 0, keys)
	}
	if axis == headAxis {
		first, count = first*gqaRatio, count*gqaRatio
	}
	c.Out, c.Q, c.Mask = narrow(c.Out, axis, first, count), narrow(c.Q, axis, first, count), narrow(c.Mask, axis, first, count)
	return c
}

// narrow counts axes as if o had four, and leaves o as it is if it is broadcast along that one.
func narrow(o gpu.Operand, axis, first, count int) gpu.Operand {
	if axis -= rank - len(o.Shape); axis >= 0 && o.Shape[axis] > 1 {
		return o.Narrow(axis, first, count)
	}
	return o
}
