package reference

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	packedToo := dispatch.Types{"T": everyType}
	registerOptingIn(opdef.Copy, func(c *dispatch.Call, _ *opdef.CopyParams) { pick(c.Output(0), c.Input(0), same) }, packedToo)
	register(opdef.Tile, func(c *dispatch.Call, _ *opdef.TileParams) { pick(c.Output(0), c.Input(0), same) })
	register(opdef.Fill, func(c *dispatch.Call, _ *opdef.FillParams) { pick(c.Output(0), c.Input(0), same) })
	registerOptingIn(opdef.Slice, slice, packedToo)
	register(opdef.StridedSlice, stridedSlice)
	register(opdef.Transpose, transpose)
	registerOptingIn(opdef.Concat, concat, packedToo)
	registerOptingIn(opdef.Split, split, packedToo)
	register(opdef.Pad, pad)
	registerOptingIn(opdef.Gather, gather, packedToo)
	register(opdef.TakeAlong, takeAlong)
	registerOptingIn(opdef.SliceUpdate, sliceUpdate, nil, opdef.UnreadBegin)
}

// element returns the bytes of the element at a position, or of the block that holds it.
func element(o *dispatch.Operand, position int) []byte {
	width, blockLen := o.DType().Size(), o.DType().BlockLen()
	return unsafe.Slice((*byte)(o.Pointer()), o.Len()/blockLen*width)[position/blockLen*width:][:width]
}

// pick sets each element of dst to the one of src whose index source gives. That index wraps round src's axes.
func pick(dst, src *dispatch.Operand, source func(index []int) []int) {
	for position, index := range blocks(dst) {
		copy(element(dst, position), element(src, positionOf(source(index), src.Shape())))
	}
}

// paste copies src into dst, starting at an index.
func paste(dst, src *dispatch.Operand, start []int) {
	for position, index := range blocks(src) {
		copy(element(dst, positionOf(shifted(index, start), dst.Shape())), element(src, position))
	}
}

func shifted(index, by []int) []int {
	for axis := range index {
		index[axis] += by[axis]
	}
	return index
}

func intsOf(vector *dispatch.Operand) []int {
	values := make([]int, vector.Len())
	for i := range values {
		values[i] = vector.Int(i)
	}
	return values
}

func slice(c *dispatch.Call, _ *opdef.SliceParams) {
	begin := intsOf(c.Input(1))
	pick(c.Output(0), c.Input(0), func(index []int) []int { return shifted(index, begin) })
}

func stridedSlice(c *dispatch.Call, p *opdef.StridedSliceParams) {
	pick(c.Output(0), c.Input(0), func(index []int) []int {
		for axis, i := range index {
			index[axis] = p.Start[axis] + i*p.Step[axis]
		}
		return index
	})
}

func sliceUpdate(c *dispatch.Call, _ *opdef.SliceUpdateParams) {
	pick(c.Output(0), c.Input(0), same)
	paste(c.Output(0), c.Input(1), intsOf(c.Input(2)))
}

func transpose(c *dispatch.Call, p *opdef.TransposeParams) {
	source := make([]int, len(p.Perm))
	pick(c.Output(0), c.Input(0), func(index []int) []int {
		for axis, from := range p.Perm {
			source[from] = index[axis]
		}
		return source
	})
}

func concat(c *dispatch.Call, p *opdef.ConcatParams) {
	start := make([]int, c.Output(0).Rank())
	for i := range c.NumInputs() {
		paste(c.Output(0), c.Input(i), start)
		start[p.Axis] += c.Input(i).Shape()[p.Axis]
	}
}

func split(c *dispatch.Call, p *opdef.SplitParams) {
	start := make([]int, c.Input(0).Rank())
	for i, size := range p.Sizes {
		pick(c.Output(i), c.Input(0), func(index []int) []int { return shifted(index, start) })
		start[p.Axis] += size
	}
}

func pad(c *dispatch.Call, p *opdef.PadParams) {
	dst, src := c.Output(0), c.Input(0)
	if p.Mode == "constant" {
		for position := range dst.Len() {
			copy(element(dst, position), p.Element())
		}
		paste(dst, src, p.Before)
		return
	}
	pick(dst, src, func(index []int) []int {
		for axis, dim := range src.Shape() {
			i := index[axis] - p.Before[axis]
			if period := 2 * (dim - 1); p.Mode == "reflect" && period > 0 {
				i = numeric.Abs(i) % period
				i = min(i, period-i)
			}
			index[axis] = min(max(i, 0), dim-1)
		}
		return index
	})
}

func gather(c *dispatch.Call, p *opdef.GatherParams) {
	src, chosen := c.Input(0), c.Input(1)
	at, end := arrayOf[int64](chosen).get, p.Axis+chosen.Rank()
	pick(c.Output(0), src, func(index []int) []int {
		i := int(at(positionOf(index[p.Axis:end], chosen.Shape())))
		return slices.Concat(index[:p.Axis], []int{i + src.Shape()[p.Axis]}, index[end:])
	})
}

func takeAlong(c *dispatch.Call, p *opdef.GatherParams) {
	src, chosen := c.Input(0), c.Input(1)
	at := arrayOf[int64](chosen).get
	pick(c.Output(0), src, func(index []int) []int {
		index[p.Axis] = int(at(positionOf(index, chosen.Shape()))) + src.Shape()[p.Axis]
		return index
	})
}
