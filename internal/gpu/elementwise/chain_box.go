package elementwise

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
)

// A box is a loop.Nest for any number of operands. It has no axis of length 1 until it is split.
type box struct {
	shape   []int
	strides [][]int // by operand, and then by axis
	starts  []int   // by operand
}

// walkedAxes returns the axes that are longer than 1, in the order of the first output's addresses.
func (c *Chain) walkedAxes() (axes []int) {
	output := &c.Operands[c.inputs()]
	for axis, dim := range output.Shape {
		if dim > 1 {
			axes = append(axes, axis)
		}
	}
	slices.SortStableFunc(axes, func(a, b int) int {
		return cmp.Compare(numeric.Abs(output.Strides[b]), numeric.Abs(output.Strides[a]))
	})
	return axes
}

func (c *Chain) wholeBox() box {
	output := &c.Operands[c.inputs()]
	b := box{strides: make([][]int, len(c.Operands)), starts: make([]int, len(c.Operands))}
	for _, axis := range c.walkedAxes() {
		dim := output.Shape[axis]
		b.shape = append(b.shape, dim)
		for k, o := range c.Operands {
			stride := 0
			if own := axis - len(output.Shape) + len(o.Shape); own >= 0 && o.Shape[own] > 1 {
				stride = o.Strides[own]
			}
			if output.Strides[axis] < 0 {
				b.starts[k], stride = b.starts[k]+(dim-1)*stride, -stride
			}
			b.strides[k] = append(b.strides[k], stride)
		}
	}
	return b
}

// split halves b until it has at most limit indices, and no operand spans more elements than that.
func (b box) split(limit int) []box {
	axis := b.axisToCut(limit)
	if axis < 0 {
		return []box{b}
	}
	length := numeric.CeilDiv(b.shape[axis], 2)
	if length > 16*maxLanes {
		length -= length % maxLanes // keeps an aligned operand aligned
	}
	return append(b.narrow(axis, 0, length).split(limit), b.narrow(axis, length, b.shape[axis]-length).split(limit)...)
}

func (b box) axisToCut(limit int) int {
	for _, strides := range b.strides {
		if span, widest := loop.Span(b.shape, strides); span > limit {
			return widest
		}
	}
	return -1 // an output spans at least as many elements as there are indices
}

func (b box) narrow(axis, start, length int) box {
	b.shape, b.starts = slices.Clone(b.shape), slices.Clone(b.starts)
	b.shape[axis] = length
	for k, strides := range b.strides {
		b.starts[k] += start * strides[axis]
	}
	return b
}

// A walk maps each position in a box to the offset of operand k, as a View in kernels/view.h does:
//
//	position·steps[k] + Σ position/periods[i]·jumps[i][k]
type walk struct {
	count   int
	steps   []int
	periods []int
	jumps   [][]int
}

func (b box) walk() walk {
	w := walk{count: 1, steps: make([]int, len(b.strides))}
	inner := -1
	for axis, dim := range slices.Backward(b.shape) {
		if dim == 1 {
			continue
		}
		jumps := make([]int, len(b.strides))
		for k, strides := range b.strides {
			if inner < 0 {
				w.steps[k] = strides[axis]
			} else {
				jumps[k] = strides[axis] - strides[inner]*b.shape[inner]
			}
		}
		if slices.ContainsFunc(jumps, func(jump int) bool { return jump != 0 }) {
			w.periods, w.jumps = append(w.periods, w.count), append(w.jumps, jumps)
		}
		w.count, inner = w.count*dim, axis
	}
	return w
}
