package reference

import (
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/quant"
)

// block returns the bytes of a packed operand's n'th block.
func block(o *dispatch.Operand, n int) []byte {
	size := o.DType().Size()
	return unsafe.Slice((*byte)(unsafe.Add(o.Pointer(), n*size)), size)
}

// dequantized returns an array that only reads. It keeps the last block that it has decoded.
func dequantized(o *dispatch.Operand) array[float64] {
	format := quant.Of(o.DType())
	values, held := make([]float32, format.BlockLen), -1
	return array[float64]{get: func(position int) float64 {
		if n := position / len(values); n != held {
			format.Dequantize(values, block(o, n))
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
		format.Quantize(block(y, n), values)
	}
}
