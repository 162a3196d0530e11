package movement

import (
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/strided"
	"github.com/tenon/tenon/internal/view"
	"github.com/tenon/tenon/ops/opdef"
)

// Slice is the kernel of that op, for a begin on the host.
func (e Engine) Slice(c *dispatch.Call, _ *opdef.SliceParams) error {
	output, input, begin := c.Output(0), c.Input(0), c.Input(1)
	offset := 0
	for axis, stride := range input.Strides() {
		offset += begin.Int(axis) * stride
	}
	if output.OnHost() { // windows would add a tenth to the smallest calls
		width := output.DType().Size()
		strided.Copy(e.Tier, width, output.Shape(), output.Pointer(), output.Strides(), unsafe.Add(input.Pointer(), offset*width), input.Strides())
		return nil
	}
	dst, src := whole(output), whole(input)
	src.offset = offset
	return e.copy(c, output.Shape(), &dst, &src)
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
