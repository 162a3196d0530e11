package elementwise

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/cpu/movement"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// A Quantization is a Cast from floats to a packed dtype, over a shape that is not empty.
type Quantization struct {
	Tier     isa.Tier
	To, From tensor.DType
	Dst, Src unsafe.Pointer

	nest loop.Nest // over blocks, with the source's strides in elements
	step int       // between the source's elements in a block
}

const (
	quantizePiece = 1024 // elements that are converted to float32 at a time
	quantizeGrain = 8 * quantizePiece
)

// quantizeBuffers hold a piece on its way: made dense, as float32, and for a strided destination as blocks.
type quantizeBuffers struct {
	dense  [quantizePiece]float64
	floats [quantizePiece]float32
	blocks [2 * quantizePiece]byte
}

var quantizePool = sync.Pool{New: func() any { return new(quantizeBuffers) }}

// Run takes the shape in elements, and each operand's strides in its own unit.
func (q *Quantization) Run(shape, dstStrides, srcStrides []int) {
	blockLen := q.To.BlockLen()
	q.nest.Reset(shape)
	q.nest.Add(shape, dstStrides, 0)
	q.nest.Add(shape, srcStrides, 0)
	if last := len(shape) - 1; blockLen > 1 {
		q.step = srcStrides[last]
		q.nest.Shape[last], q.nest.Strides[1][last] = shape[last]/blockLen, q.step*blockLen
	}
	q.nest.Simplify()
	blocks, grain := q.nest.Len(), quantizeGrain/blockLen
	if blocks <= grain {
		q.convert(0, blocks)
		return
	}
	shared := *q // so that a small call's q stays on the stack
	parallel.For(blocks, grain, shared.convert)
}

// convert does some blocks, numbered in the nest's order.
func (q *Quantization) convert(lo, hi int) {
	buffers := quantizePool.Get().(*quantizeBuffers)
	defer quantizePool.Put(buffers)
	format, inner := quant.Of(q.To), q.nest.Rank-1
	length, dstStride, srcStride := q.nest.Shape[inner], q.nest.Strides[0][inner], q.nest.Strides[1][inner]
	var row loop.Cursor
	row.Seek(&q.nest, inner, lo/length)
	for at := lo % length; lo < hi; {
		n := min(hi-lo, length-at, quantizePiece/format.BlockLen)
		values := q.read(buffers, row.Offsets[1]+at*srcStride, n, srcStride)
		dst := unsafe.Add(q.Dst, (row.Offsets[0]+at*dstStride)*format.Size)
		if dstStride == 1 {
			format.Quantize(unsafe.Slice((*byte)(dst), n*format.Size), values)
		} else {
			format.Quantize(buffers.blocks[:], values)
			movement.Copy(q.Tier, 1, []int{n, format.Size}, dst, []int{dstStride * format.Size, 1}, unsafe.Pointer(&buffers.blocks), []int{format.Size, 1})
		}
		if lo, at = lo+n, at+n; at == length {
			at = 0
			row.Next(&q.nest)
		}
	}
}

// read returns the source of some blocks, a stride apart, as float32.
func (q *Quantization) read(buffers *quantizeBuffers, offset, blocks, stride int) []float32 {
	format, width := quant.Of(q.To), q.From.Size()
	src, values := unsafe.Add(q.Src, offset*width), buffers.floats[:blocks*format.BlockLen]
	if stride != format.BlockLen || format.BlockLen > 1 && q.step != 1 {
		dense := unsafe.Pointer(&buffers.dense)
		movement.Copy(q.Tier, width, []int{blocks, format.BlockLen}, dense, []int{format.BlockLen, 1}, src, []int{stride, q.step})
		src = dense
	}
	switch q.From {
	case tensor.F32:
		return unsafe.Slice((*float32)(src), len(values))
	case tensor.F64:
		for i, x := range unsafe.Slice((*float64)(src), len(values)) {
			values[i] = format.Narrow(x)
		}
	default:
		simd.Cast[tensor.F32][q.From].Routine(q.Tier)(unsafe.Pointer(&values[0]), src, src, src, len(values), false)
	}
	return values
}
