// Package reference has a plain kernel for every op, written to be obviously right, not fast.
// Every other kernel is tested against these. They take dense operands, and compute in the widest Go type of each kind.
package reference

import (
	"iter"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

func register[P any](op *dispatch.Op[P], run func(*dispatch.Call, *P)) {
	dispatch.Register(op, kernel(run))
}

const everyType = tensor.AllTypes | tensor.PackedTypes

// registerOptingIn adds a kernel that also takes what kernels must ask for: packed dtypes, a promotion or extensions.
func registerOptingIn[P any](op *dispatch.Op[P], run func(*dispatch.Call, *P), types dispatch.Types, extensions ...string) {
	k := kernel(run)
	k.Types, k.Extensions = types, extensions
	dispatch.Register(op, k)
}

func kernel[P any](run func(*dispatch.Call, *P)) dispatch.Kernel[P] {
	return dispatch.Kernel[P]{
		Name:     "reference",
		Platform: "cpu",
		Run: func(c *dispatch.Call, p *P) (err error) {
			defer hostmem.Catch(&err)
			run(c, p)
			return nil
		},
	}
}

// indices yields the position and the index of each element of a shape, in row-major order.
// The loop's body may change the index.
func indices(shape []int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		index := make([]int, len(shape))
		for position := range numeric.Product(shape) {
			rest := position
			for axis := len(shape) - 1; axis >= 0; axis-- {
				index[axis], rest = rest%shape[axis], rest/shape[axis]
			}
			if !yield(position, index) {
				return
			}
		}
	}
}

// positionOf returns where an index is in an array of a shape. The shape may be one that broadcasts to the index's.
func positionOf(index, shape []int) int {
	position := 0
	for axis, dim := range shape {
		position = position*dim + index[len(index)-len(shape)+axis]%dim
	}
	return position
}

// A line is the positions along one axis through one place.
type line struct{ start, step, length int }

func (l line) at(i int) int { return l.start + i*l.step }

// lines yields, numbered in row-major order, each line of a shape along an axis.
func lines(shape []int, axis int) iter.Seq2[int, line] {
	return func(yield func(int, line) bool) {
		for n := range numeric.Product(shape[:axis]) * numeric.Product(shape[axis+1:]) {
			if !yield(n, lineOf(shape, axis, n)) {
				return
			}
		}
	}
}

func lineOf(shape []int, axis, n int) line {
	inner := numeric.Product(shape[axis+1:])
	return line{n/inner*shape[axis]*inner + n%inner, inner, shape[axis]}
}
