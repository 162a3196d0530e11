package qgemm

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/gemm"
	"github.com/tenon/tenon/internal/cpu/movement"
	"github.com/tenon/tenon/internal/simd/elementwise"
	floatsimd "github.com/tenon/tenon/internal/simd/gemm"
	simd "github.com/tenon/tenon/internal/simd/gemm/qgemm"
	"github.com/tenon/tenon/tensor"
)

// A worker is one thread's scratch memory, and the job that it serves.
type worker struct {
	*job
	floats *gemm.Worker

	tier      isa.Tier
	scratch   unsafe.Pointer // for the routines
	transpose floatsimd.Tile

	panels, factors, sums, codes, row, gathered, widened buffer
}

var workers = sync.Pool{New: func() any { return &worker{scratch: new(buffer).get(simd.ScratchSize)} }}

func acquire(tier isa.Tier) *worker {
	w := workers.Get().(*worker)
	w.tier = tier
	return w
}

func (w *worker) release() {
	w.job, w.floats, w.transpose = nil, nil, floatsimd.Tile{}
	workers.Put(w)
}

// convert copies a matrix of any dtype and strides to one with dense rows.
func (w *worker) convert(dst, src gemm.Matrix, rows, cols int) {
	if src.Col != 1 && cols > 1 {
		dense := w.gathered.dense(src.DType, rows, cols)
		movement.Copy(w.tier, src.DType.Size(), []int{rows, cols}, dense.Data, []int{cols, 1}, src.Data, []int{src.Row, src.Col})
		src = dense
	}
	for i := range rows {
		to, from, dt := dst.From(i, 0).Data, src.From(i, 0).Data, src.DType
		if tensor.PackedTypes.Has(dt) {
			format, floats := simd.FormatOf(dt), to
			if dst.DType != tensor.F32 {
				floats = w.widened.get(4 * cols)
			}
			ahead := simd.Ahead
			if size := format.Bytes(cols); src.Row != 0 && size != rowBytes(src) { // the same part of a later row
				ahead = numeric.CeilDiv(ahead, size) * rowBytes(src)
			}
			if format.Dequantize(w.tier, floats, from, w.scratch, cols, ahead); floats == to {
				continue
			}
			from, dt = floats, tensor.F32
		}
		elementwise.Cast[dst.DType][dt].Routine(w.tier)(to, from, nil, nil, cols, false)
	}
}

// floatRow returns m's first row as n dense float32s, and zeros up to padded.
func (w *worker) floatRow(m gemm.Matrix, n, padded int) unsafe.Pointer {
	if m.DType == tensor.F32 && m.Col == 1 && n == padded {
		return m.Data
	}
	row := w.row.dense(tensor.F32, 1, padded)
	if w.convert(row, m, 1, n); n < padded {
		clearRow(row.From(0, n), padded-n)
	}
	return row.Data
}

func offset(m gemm.Matrix, elements int) gemm.Matrix {
	m.Data = unsafe.Add(m.Data, elements*m.DType.Size())
	return m
}
