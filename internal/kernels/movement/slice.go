package movement

import (
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/strided"
	"github.com/tenon/tenon/internal/view"
	"github.com/tenon/tenon/ops/opdef"
)

// Slice is the kernel of that op, for a begin on the host.
func (e Engine) Slice(c *dispatch.Call, p *opdef.SliceParams) error {
	output, input := c.Output(0), c.Input(0)
	offset, strides := 0, input.Strides()
	for axis, start := range p.Begin {
		offset += start * strides[axis]
	}
	for axis := len(p.Begin); axis < len(strides); axis++ {
		offset += c.Input(1).Int(axis) * strides[axis]
	}
	// The operands' own lists serve here. Windows would add a tenth to the smallest calls.
	width := output.DType().Size()
	if start := input.Pointer(); start != nil {
		strided.Copy(e.Tier, width, output.Shape(), output.Pointer(), output.Strides(), unsafe.Add(start, offset*width), strides)
		return nil
	}
	copier, ok := c.Stream().Driver().(driver.StridedCopier)
	if !ok {
		return errNoCopier
	}
	src := (*view.Handle)(input).View().Region()
	src.Offset += offset
	return copier.CopyStrided(width, output.Shape(), (*view.Handle)(output).View().Region(), src)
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
