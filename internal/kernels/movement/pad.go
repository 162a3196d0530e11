package movement

import (
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
)

// pad copies the input to the middle of the output, and then grows that box along one axis at a time.
func (e Engine) pad(c *dispatch.Call, p *opdef.PadParams) error {
	out, in := c.Output(0), c.Input(0)
	if in.Len() == 0 {
		all := whole(out)
		return e.fill(c, out.Shape(), &all, p.Element())
	}
	innermost := in.Rank() - 1
	for innermost > 0 && out.Shape()[innermost] == in.Shape()[innermost] {
		innermost--
	}
	if innermost <= 0 || !needsBlocks(out, innermost, 1) {
		e.total = rowSize(out, 0)
		return e.padBlock(c, p, &unblocked)
	}
	return e.padInBlocks(c, p)
}

func (e Engine) padInBlocks(c *dispatch.Call, p *opdef.PadParams) error {
	box := whole(c.Output(0))
	axis, count := blockAxis(box.of)
	shape := slices.Concat(c.Input(0).Shape()[:axis+1], box.of.Shape()[axis+1:])
	for outer, before := range p.Before[:axis+1] {
		box.advance(outer, before)
	}
	eachBlock(shape, axis, count, func(b *block) error { return e.padBlock(c, p, b) })
	return e.grow(c, p, shape, box, axis, 0)
}

// padBlock copies a block of the input, and pads the axes that lie wholly in the block.
func (e Engine) padBlock(c *dispatch.Call, p *opdef.PadParams, b *block) error {
	box, src := whole(c.Output(0)), whole(c.Input(0))
	space := b.shape(src.of.Shape())
	shape := space[:src.of.Rank()]
	for axis, before := range p.Before {
		box.advance(axis, before)
	}
	b.enter(&box)
	b.enter(&src)
	if err := e.copy(c, shape, &box, &src); err != nil {
		return err
	}
	return e.grow(c, p, shape, box, len(shape)-1, b.axis+1)
}

// grow pads a box on the axes from inner out to outer.
func (e Engine) grow(c *dispatch.Call, p *opdef.PadParams, shape []int, box window, inner, outer int) error {
	for axis := inner; axis >= outer; axis-- {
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
