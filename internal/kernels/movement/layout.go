package movement

import (
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func (e Engine) copyWhole(c *dispatch.Call, _ *opdef.CopyParams) error {
	dst, src := whole(c.Output(0)), whole(c.Input(0))
	return e.copy(c, dst.of.Shape(), &dst, &src)
}

func (e Engine) fillWhole(c *dispatch.Call, _ *opdef.FillParams) error {
	dst, value := whole(c.Output(0)), c.Input(0)
	if value.OnHost() {
		return e.fill(c, dst.of.Shape(), &dst, unsafe.Slice((*byte)(value.Pointer()), value.DType().Size()))
	}
	return e.copy(c, dst.of.Shape(), &dst, &window{of: value})
}

func (e Engine) transpose(c *dispatch.Call, p *opdef.TransposeParams) error {
	dst, src := whole(c.Output(0)), window{of: c.Input(0)}
	for axis, from := range p.Perm {
		src.strides[axis] = src.of.Strides()[from]
	}
	return e.copy(c, dst.of.Shape(), &dst, &src)
}

func (e Engine) concat(c *dispatch.Call, p *opdef.ConcatParams) error {
	dst := whole(c.Output(0))
	for i := range c.NumInputs() {
		src := whole(c.Input(i))
		if err := e.copy(c, src.of.Shape(), &dst, &src); err != nil {
			return err
		}
		dst.advance(p.Axis, src.of.Shape()[p.Axis])
	}
	return nil
}

func (e Engine) split(c *dispatch.Call, p *opdef.SplitParams) error {
	src := whole(c.Input(0))
	for i, size := range p.Sizes {
		dst := whole(c.Output(i))
		if err := e.copy(c, dst.of.Shape(), &dst, &src); err != nil {
			return err
		}
		src.advance(p.Axis, size)
	}
	return nil
}

// A tileAxis is one loop of a tiling.
type tileAxis struct{ length, dstStride, srcStride int }

// tile puts before each axis another, of the repeats, on which the source stands still.
func (e Engine) tile(c *dispatch.Call, p *opdef.TileParams) error {
	dst, src := whole(c.Output(0)), whole(c.Input(0))
	var space [2 * tensor.MaxRank]tileAxis
	axes := space[:0]
	for axis, dim := range src.of.Shape() {
		for _, a := range [...]tileAxis{{p.Repeats[axis], dim * dst.strides[axis], 0}, {dim, dst.strides[axis], src.strides[axis]}} {
			if a.length > 1 {
				axes = append(axes, a)
			}
		}
	}
	return e.copyAxes(c, axes, dst, src)
}

// copyAxes loops over the shortest axes itself, while there are more than the engines take.
func (e Engine) copyAxes(c *dispatch.Call, axes []tileAxis, dst, src window) error {
	if len(axes) <= tensor.MaxRank {
		var shape dims
		for i, a := range axes {
			shape[i], dst.strides[i], src.strides[i] = a.length, a.dstStride, a.srcStride
		}
		return e.copy(c, shape[:len(axes)], &dst, &src)
	}
	for i := range axes[:len(axes)-1] {
		if axes[i].length < axes[0].length {
			axes[0], axes[i] = axes[i], axes[0]
		}
	}
	for range axes[0].length {
		if err := e.copyAxes(c, axes[1:], dst, src); err != nil {
			return err
		}
		dst.offset += axes[0].dstStride
		src.offset += axes[0].srcStride
	}
	return nil
}
