package movement

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/view"
	"github.com/tenon/tenon/ops/opdef"
)

// Slice is the kernel of that op, for a begin on the host.
func (e Engine) Slice(c *dispatch.Call, _ *opdef.SliceParams) error {
	dst, src, begin := whole(c.Output(0)), whole(c.Input(0)), c.Input(1)
	for axis := range begin.Len() {
		src.advance(axis, begin.Int(axis))
	}
	return e.copy(c, dst.of.Shape(), &dst, &src)
}

func (e Engine) stridedSlice(c *dispatch.Call, p *opdef.StridedSliceParams) error {
	dst, src := whole(c.Output(0)), whole(c.Input(0))
	for axis := range src.of.Rank() {
		src.advance(axis, p.Start[axis])
		src.strides[axis] *= p.Step[axis]
	}
	return e.copy(c, dst.of.Shape(), &dst, &src)
}

func (e Engine) sliceUpdate(c *dispatch.Call, p *opdef.SliceUpdateParams) error {
	dst, src, update := whole(c.Output(0)), whole(c.Input(0)), whole(c.Input(1))
	if !view.Same((*view.Handle)(dst.of).View(), (*view.Handle)(src.of).View()) {
		if err := e.copy(c, dst.of.Shape(), &dst, &src); err != nil {
			return err
		}
	}
	for axis := range dst.of.Rank() {
		dst.advance(axis, p.Begin[axis])
	}
	return e.copy(c, update.of.Shape(), &dst, &update)
}
