package loop

import "github.com/tenon/tenon/internal/core/numeric"

// DensestAxis returns the axis with the smallest stride other than 0, if that is smaller than the last axis's, or else -1.
// An operand that has such an axis is transposed with respect to the walk.
func DensestAxis(strides []int) int {
	found, nearest := -1, numeric.Abs(strides[len(strides)-1])
	for axis, stride := range strides {
		if stride != 0 && numeric.Abs(stride) < nearest {
			found, nearest = axis, numeric.Abs(stride)
		}
	}
	return found
}

// Span returns the number of elements from a view's lowest to its highest, and the axis that adds most to that.
func Span(shape, strides []int) (span, widest int) {
	most := 0
	for axis, dim := range shape {
		reach := (dim - 1) * numeric.Abs(strides[axis])
		if span += reach; reach > most {
			widest, most = axis, reach
		}
	}
	return span + 1, widest
}
