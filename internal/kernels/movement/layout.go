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
	return joining{e, c, p.Axis, false}.run()
}

func (e Engine) split(c *dispatch.Call, p *opdef.SplitParams) error {
	return joining{e, c, p.Axis, true}.run()
}

// A joining copies between a tensor and its parts along an axis.
type joining struct {
	engine    Engine
	call      *dispatch.Call
	axis      int
	splitting bool
}

func (j joining) joined() (o *dispatch.Operand, parts int) {
	if j.splitting {
		return j.call.Input(0), j.call.NumOutputs()
	}
	return j.call.Output(0), j.call.NumInputs()
}

func (j joining) run() error {
	joined, parts := j.joined()
	if parts > 1 && needsBands(joined, j.axis, parts) {
		axis, count := bandAxis(joined)
		eachBand(joined.Shape(), axis, count, j.copyBand)
		return nil
	}
	j.engine.total = rowSize(joined, 0)
	return j.copyBand(&everything)
}

func (j joining) copyBand(b *band) error {
	joined, parts := j.joined()
	place := whole(joined)
	b.enter(&place)
	shape := b.shape(joined.Shape())
	for i := range parts {
		var part window
		dst, src := &place, &part
		if j.splitting {
			part, dst, src = whole(j.call.Output(i)), src, dst
		} else {
			part = whole(j.call.Input(i))
		}
		b.enter(&part)
		shape[j.axis] = part.of.Shape()[j.axis]
		if err := j.engine.copy(j.call, shape[:joined.Rank()], dst, src); err != nil {
			return err
		}
		place.advance(j.axis, shape[j.axis])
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
