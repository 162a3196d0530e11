package qgemm

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/cpu/gemm"
	simd "github.com/tenon/tenon/internal/simd/gemm/qgemm"
	"github.com/tenon/tenon/tensor"
)

// multiplyConverted chooses its tasks by the shapes alone, since package gemm's order of summation depends on a task's shape.
func (j *job) multiplyConverted() {
	const (
		fewRows, manyCols = 8, 2048
		maxPanels         = 128 // whose sums are added one after another

		convertedPerNanosecond, productsPerNanosecond = 8, 60
	)
	switch {
	case j.M <= fewRows:
		j.rows, j.cols = j.M, 16
	case j.N < manyCols:
		j.rows, j.cols = numeric.CeilDiv(j.M, numeric.CeilDiv(j.M, 256)), 64
	default:
		j.rows, j.cols = j.M, 128
	}
	j.depth = numeric.RoundUp(numeric.CeilDiv(j.K, min(numeric.CeilDiv(j.K, panelDepth), maxPanels)), quant.MaxBlockLen)
	if j.a = j.A; j.A.DType != j.dtype || j.A.Col != 1 {
		j.a = j.prepared.staggered(j.dtype, j.M, j.K)
		j.run(j.M, float64(j.M*j.K)/convertedPerNanosecond, (*worker).convertRows)
	}
	phase := (*worker).multiplyConverted
	if j.M == 1 && j.dtype == tensor.F32 && tensor.BlockTypes.Has(j.B.DType) && simd.FormatOf(j.B.DType).HasFloatDots(j.tier, j.K) {
		phase = (*worker).floatDots
	}
	j.run(j.tasks(), j.products(4)/productsPerNanosecond, phase)
}

// floatDots multiplies one row, for which storing the converted weights would take as long as using them.
func (w *worker) floatDots(lo, hi int) {
	format := simd.FormatOf(w.B.DType)
	for ; lo < hi; lo++ {
		_, col, _, cols := w.task(lo)
		sums, weights := w.sums.dense(tensor.F32, 1, cols), w.weights(0, col)
		format.FloatDots(w.tier, sums.Data, w.a.Data, weights.Data, rowBytes(weights), cols, w.K, w.scratch)
		w.floats.Finish(&w.Product, sums, 0, col, 1, cols)
	}
}

func (w *worker) convertRows(lo, hi int) {
	const most = 64 // which bounds the memory for strided rows
	for ; lo < hi; lo += most {
		w.convert(w.a.From(lo, 0), w.A.From(lo, 0), min(most, hi-lo), w.K)
	}
}

func (w *worker) multiplyConverted(lo, hi int) {
	for ; lo < hi; lo++ {
		row, col, rows, cols := w.task(lo)
		p := gemm.Product{M: rows, N: cols, C: w.sums.dense(w.dtype, rows, cols), Alpha: 1}
		for k := 0; k < w.K; k += w.depth {
			p.K = min(w.depth, w.K-k)
			panel := w.panels.staggered(w.dtype, cols, p.K)
			w.convert(panel, w.weights(k, col), cols, p.K)
			p.A, p.B = w.a.From(row, k), panel.T()
			w.floats.Multiply(&p)
			p.Beta = 1
		}
		w.floats.Finish(&w.Product, p.C, row, col, rows, cols)
	}
}
