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
	output, input := viewOf(c.Output(0)), viewOf(c.Input(0))
	begin := p.Begin
	if len(begin) < input.Rank {
		return e.sliceFromFetched(c)
	}
	if input.Blocked() {
		return e.sliceBlocks(c, begin)
	}
	// This reads the operands' strides in place: copying them into windows would add a tenth to the smallest calls.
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

func (e Engine) sliceBlocks(c *dispatch.Call, begin []int) error {
	dst, src := whole(c.Output(0)), whole(c.Input(0))
	for axis, start := range begin {
		src.advance(axis, start)
	}
	return e.copyBlocks(c, dst.of.Shape(), &dst, &src)
}

// sliceFromFetched is for a begin that the shape rule did not read.
func (e Engine) sliceFromFetched(c *dispatch.Call) error {
	var begin [view.MaxRank]int
	for axis := range c.Input(1).Len() {
		begin[axis] = c.Input(1).Int(axis)
	}
	return e.Slice(c, &opdef.SliceParams{Begin: begin[:c.Input(1).Len()]})
}

// viewOf reaches the fixed-size lists inside an operand, which is a view.Handle and nothing more.
func viewOf(o *dispatch.Operand) *view.View { return (*view.Handle)(unsafe.Pointer(o)).View() }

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

// SliceUpdate is the kernel of that op, for a begin on the host.
func (e Engine) SliceUpdate(c *dispatch.Call, p *opdef.SliceUpdateParams) error {
	if err := e.CopyInput(c); err != nil {
		return err
	}
	dst, update := whole(c.Output(0)), whole(c.Input(1))
	for axis := range dst.of.Rank() {
		begin := p.Begin[axis]
		if p.Unread {
			begin = c.Input(2).Int(axis)
		}
		dst.advance(axis, begin)
	}
	return e.copy(c, update.of.Shape(), &dst, &update)
}
