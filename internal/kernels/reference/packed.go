package reference

import (
	"iter"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/quant"
)

// blocks is indices for the first element of each of an operand's blocks.
func blocks(o *dispatch.Operand) iter.Seq2[int, []int] {
	blockLen, last := o.DType().BlockLen(), o.Rank()-1
	if blockLen == 1 {
		return indices(o.Shape())
	}
	shape := slices.Clone(o.Shape())
	shape[last] /= blockLen
	return func(yield func(int, []int) bool) {
		for n, index := range indices(shape) {
			if index[last] *= blockLen; !yield(n*blockLen, index) {
				return
			}
		}
	}
}

// dequantized returns an array that only reads. It keeps the last block that it has decoded.
func dequantized(o *dispatch.Operand) array[float64] {
	format := quant.Of(o.DType())
	values, held := make([]float32, format.BlockLen), -1
	return array[float64]{get: func(position int) float64 {
		if n := position / len(values); n != held {
			format.Dequantize(values, element(o, position))
			held = n
		}
		return float64(values[position%len(values)])
	}}
}

// quantize is Cast to a packed dtype.
func quantize(c *dispatch.Call) {
	x, y := arrayOf[float64](c.Input(0)), c.Output(0)
	format := quant.Of(y.DType())
	values := make([]float32, format.BlockLen)
	for n := range y.Len() / len(values) {
		for i := range values {
			values[i] = format.Narrow(x.get(n*len(values) + i))
		}
		format.Quantize(element(y, n*len(values)), values)
	}
}
