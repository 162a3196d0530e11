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
	return partCopy{e, c, p.Axis, false}.run()
}

func (e Engine) split(c *dispatch.Call, p *opdef.SplitParams) error {
	return partCopy{e, c, p.Axis, true}.run()
}

// A partCopy copies between a tensor and its parts along an axis.
type partCopy struct {
	engine    Engine
	call      *dispatch.Call
	axis      int
	splitting bool
}

func (j partCopy) joined() (o *dispatch.Operand, parts int) {
	if j.splitting {
		return j.call.Input(0), j.call.NumOutputs()
	}
	return j.call.Output(0), j.call.NumInputs()
}

func (j partCopy) run() error {
	joined, parts := j.joined()
	if parts > 1 && needsBlocks(joined, j.axis, parts) {
		axis, count := blockAxis(joined)
		eachBlock(joined.Shape(), axis, count, j.copyBlock)
		return nil
	}
	j.engine.total = viewOf(joined).Size()
	return j.copyBlock(&unblocked)
}

func (j partCopy) copyBlock(b *block) error {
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

// tile is a copy with a further axis before each one. Its length is the repeats, and the source's stride on it is 0.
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

// copyAxes copies over any number of axes. While there are more than one copy takes, it loops over the shortest.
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
