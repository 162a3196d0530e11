package movement

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
)

// pad copies the input to the middle of the output, and then grows that box along one axis at a time.
func (e Engine) pad(c *dispatch.Call, p *opdef.PadParams) error {
	box, src := whole(c.Output(0)), whole(c.Input(0))
	if src.of.Len() == 0 {
		return e.fill(c, box.of.Shape(), &box, p.Element())
	}
	var space dims
	shape := space[:copy(space[:], src.of.Shape())]
	for axis, before := range p.Before {
		box.advance(axis, before)
	}
	if err := e.copy(c, shape, &box, &src); err != nil {
		return err
	}
	for axis := len(shape) - 1; axis >= 0; axis-- {
		dim := shape[axis]
		if err := e.extend(c, p, shape, box, axis, -1, p.Before[axis]); err != nil {
			return err
		}
		last := box
		last.advance(axis, dim-1)
		if err := e.extend(c, p, shape, last, axis, +1, p.After[axis]); err != nil {
			return err
		}
		box.advance(axis, -p.Before[axis])
		shape[axis] = p.Before[axis] + dim + p.After[axis]
	}
	return nil
}

// extend adds width entries beyond edge, the outermost entry of a box, in a direction along an axis.
func (e Engine) extend(c *dispatch.Call, p *opdef.PadParams, box []int, edge window, axis, direction, width int) error {
	var space dims
	shape := space[:copy(space[:], box)]
	// A mirror image can be mirrored again about its far end, so each pass of reflect doubles what there is.
	for known := box[axis] - 1; width > 0; known *= 2 {
		dst, src := edge, edge
		dst.strides[axis] *= direction
		dst.advance(axis, 1)
		shape[axis] = width
		switch {
		case p.Mode == "constant":
			return e.fill(c, shape, &dst, p.Element())
		case p.Mode == "edge" || known == 0:
			src.strides[axis] = 0
		default:
			shape[axis] = min(width, known)
			src.strides[axis] *= -direction
			src.advance(axis, 1)
		}
		if err := e.copy(c, shape, &dst, &src); err != nil {
			return err
		}
		edge.advance(axis, direction*shape[axis])
		width -= shape[axis]
	}
	return nil
}
