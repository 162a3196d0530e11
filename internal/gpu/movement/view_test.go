package movement_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

var (
	rounds   = flag.Int("rounds", 4, "sizes and alignments to try for each case")
	thorough = flag.Bool("thorough", false, "build the kernels for every width and for more group sizes")
)

// Building a module takes PoCL about a second, which is what these lists save.

func testedWidths() []int {
	switch {
	case *thorough:
		return []int{1, 2, 4, 8, 16}
	case testing.Short():
		return []int{1}
	}
	return []int{1, 4}
}

func smallGroupSizes() []int {
	if *thorough {
		return []int{1, 8, 64}
	}
	return []int{1}
}

// A view places an array in a buffer of size elements.
type view struct {
	shape, strides []int
	offset, size   int
}

func dense(shape ...int) view {
	v := view{shape: shape, strides: make([]int, len(shape)), size: 1}
	for axis := len(shape) - 1; axis >= 0; axis-- {
		v.strides[axis] = v.size
		v.size *= shape[axis]
	}
	return v
}

// take keeps count indices of an axis, step apart.
func (v view) take(axis, start, count, step int) view {
	v.shape, v.strides = slices.Clone(v.shape), slices.Clone(v.strides)
	v.offset += start * v.strides[axis]
	v.shape[axis] = count
	v.strides[axis] *= step
	return v
}

func (v view) narrow(axis, start, count int) view { return v.take(axis, start, count, 1) }
func (v view) step(axis, step int) view {
	return v.take(axis, 0, numeric.CeilDiv(v.shape[axis], step), step)
}
func (v view) flip(axis int) view             { return v.take(axis, v.shape[axis]-1, v.shape[axis], -1) }
func (v view) broadcast(axis, count int) view { return v.take(axis, 0, count, 0) }

func (v view) permute(axes ...int) view {
	out := view{offset: v.offset, size: v.size}
	for _, axis := range axes {
		out.shape, out.strides = append(out.shape, v.shape[axis]), append(out.strides, v.strides[axis])
	}
	return out
}

// place moves v to a buffer that holds its span and, if asked, a margin at each end.
// Without margins, a memory checker sees any access outside the span.
func (v view) place(r *rand.Rand, margins bool) view {
	elements := v.elements()
	low, high := slices.Min(elements), slices.Max(elements)+1
	if margins {
		low, high = low-between(r, 128, 160), high+160
	}
	v.offset, v.size = v.offset-low, high-low
	return v
}

// elements returns where each element is, in row-major order.
func (v view) elements() []int {
	offsets := []int{v.offset}
	for axis, dim := range v.shape {
		outer := offsets
		offsets = make([]int, 0, len(outer)*dim)
		for _, offset := range outer {
			for i := range dim {
				offsets = append(offsets, offset+i*v.strides[axis])
			}
		}
	}
	return offsets
}

func (v view) in(m driver.Memory) driver.Region {
	return driver.Region{Memory: m, Offset: v.offset, Strides: v.strides}
}

func (v view) operand(m driver.Memory, width int) gpu.Operand {
	dtype := map[int]tensor.DType{1: tensor.U8, 2: tensor.U16, 4: tensor.I32, 8: tensor.I64, 16: tensor.C128}[width]
	return gpu.Operand{Region: v.in(m), Shape: v.shape, DType: dtype}
}

func randomBytes(r *rand.Rand, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

func firstDifference(got, want []byte) int {
	for i := range want {
		if got[i] != want[i] {
			return i
		}
	}
	return -1
}
