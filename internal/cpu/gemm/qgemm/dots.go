package qgemm

import (
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/gemm/qgemm"
	"github.com/tenon/tenon/tensor"
)

// dotCols is the columns that threads take at least: a cache line of sums.
const dotCols = 16

// multiplyDots reports whether A was in range.
func (j *job) multiplyDots() bool {
	const quantizedPerNanosecond, productsPerNanosecond = 4, 80
	format := simd.FormatOf(j.B.DType)
	j.rows = format.DotRows(j.K)
	size, count := format.ActivationsSize(j.rows, j.K), numeric.CeilDiv(j.M, j.rows)
	data := j.prepared.get(count * size)
	j.groups = j.groups[:0]
	for g := range count { // the last group's rows are rounded up to a power of two
		rows := 1 << bits.Len(uint(min(j.rows, j.M-g*j.rows)-1))
		j.groups = append(j.groups, simd.Activations{Data: unsafe.Add(data, g*size), Rows: rows, K: j.K})
	}
	j.run(count, float64(j.M*j.K)/quantizedPerNanosecond, (*worker).quantizeGroups)
	if j.outOfRange.Swap(false) {
		return false
	}
	j.run(numeric.CeilDiv(j.N, dotCols), j.products(1)/productsPerNanosecond, (*worker).dots)
	return true
}

func (w *worker) quantizeGroups(lo, hi int) {
	format := simd.FormatOf(w.B.DType)
	for g := lo; g < hi; g++ {
		for row := range w.groups[g].Rows {
			values := w.floatRow(w.A.From(min(g*w.rows+row, w.M-1), 0), w.K, w.K)
			if !format.SetRow(w.dotTier, &w.groups[g], row, values, w.scratch) {
				w.outOfRange.Store(true)
			}
		}
	}
}

// dots takes so few columns at a time that any later groups of rows find their weights in the cache.
func (w *worker) dots(lo, hi int) {
	const maxCols = 496 // not a power of two, which would put every stream in the same sets of the cache
	format, bytes := simd.FormatOf(w.B.DType), 1<<20
	if len(w.groups) > 1 {
		bytes = 128 << 10
	}
	most, end := max(1, min(bytes/format.Bytes(w.K), maxCols)), min(hi*dotCols, w.N)
	for col := lo * dotCols; col < end; col += most {
		cols := min(most, end-col)
		sums, weights := w.sums.dense(tensor.F32, len(w.groups)*w.rows, cols), w.weights(0, col)
		for g := range w.groups {
			format.Dots(w.dotTier, sums.From(g*w.rows, 0).Data, rowBytes(sums), &w.groups[g], weights.Data, rowBytes(weights), cols, w.scratch)
		}
		w.floats.Finish(&w.Product, sums, 0, col, w.M, cols)
	}
}
