package movement

import (
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/cpu/movement"
	"github.com/tenon/tenon/ops/opdef"
)

// Slice is the kernel of that op, for a begin on the host.
func (e Engine) Slice(c *dispatch.Call, p *opdef.SliceParams) error {
	output, input := (*view.Handle)(c.Output(0)).View(), (*view.Handle)(c.Input(0)).View()
	begin := p.Begin
	if len(begin) < input.Rank {
		return e.sliceFromFetched(c, p)
	}
	// The operands' own lists serve here. Windows would add a tenth to the smallest calls.
	offset := 0
	for axis, start := range begin {
		offset += start * input.Strides[axis]
	}
	if input.Data == nil {
		return sliceOnDevice(c, output, input, offset)
	}
	src := unsafe.Add(input.Data, offset*input.Width)
	if !movement.CopyTiny(output.Width, output.Rank, &output.Shape, output.Data, &output.Strides, src, &input.Strides) {
		movement.Copy(e.Tier, output.Width, output.Dims(), output.Data, output.Steps(), src, input.Steps())
	}
	return nil
}

// sliceFromFetched is for a begin that came to the host after the shape rule had run.
func (e Engine) sliceFromFetched(c *dispatch.Call, p *opdef.SliceParams) error {
	p.Begin = make([]int, c.Input(1).Len())
	for axis := range p.Begin {
		p.Begin[axis] = c.Input(1).Int(axis)
	}
	return e.Slice(c, p)
}

func sliceOnDevice(c *dispatch.Call, output, input *view.View, offset int) error {
	copier, ok := c.Stream().Driver().(driver.StridedCopier)
	if !ok {
		return errNoCopier
	}
	src := input.Region()
	src.Offset += offset
	return copier.CopyStrided(output.Width, output.Dims(), output.Region(), src)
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
