package qgemm

import (
	"bytes"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/gemm"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/gemm/qgemm"
	"github.com/tenon/tenon/tensor"
)

// These are variables so that tests can cross every boundary with small matrices.
var (
	panelDepth = 2048 // a multiple of simd.Group
	groupRows  = 96   // of A that stay in the cache while a task's panels pass; a multiple of every MR
	taskCols   = 128
)

func (j *job) isScaled() bool { return j.dtype == tensor.F32 }

// padded returns the terms that the microkernel sums for k of the product's.
func (j *job) padded(k int) int {
	if j.isScaled() {
		return simd.Padded(k)
	}
	return numeric.RoundUp(k, simd.DepthUnit)
}

// multiplyPanels reports whether A was in range.
func (j *job) multiplyPanels() bool {
	const quantizedPerNanosecond, productsPerNanosecond = 8, 300
	kernels := j.kernels
	rows, terms := numeric.RoundUp(j.M, kernels.MR), j.padded(j.K)
	codeRow, groups := staggeredRow(kernels.Code, terms), numeric.CeilDiv(terms, simd.Group)
	data := j.prepared.get(rows * (codeRow*kernels.Code.Size() + 4*groups))
	j.a = gemm.Matrix{Data: data, DType: kernels.Code, Row: codeRow, Col: 1}
	prepare := (*worker).copyRows
	if j.isScaled() {
		j.scales, prepare = gemm.Matrix{Data: j.a.From(rows, 0).Data, DType: tensor.F32, Row: rows, Col: 1}, (*worker).quantizeRows
		for group := range groups { // stale subnormals past the last row would be slow to multiply
			clearRow(j.scales.From(group, j.M), rows-j.M)
		}
	}
	j.run(numeric.CeilDiv(j.M, preparedRows), float64(j.M*j.K)/quantizedPerNanosecond, prepare)
	if j.outOfRange.Swap(false) {
		return false
	}
	j.partition(rows)
	j.run(j.tasks(), j.products(32)/productsPerNanosecond, (*worker).multiplyPanels)
	return true
}

// partition makes enough tasks for the threads. Cutting the columns costs less than cutting the rows, which has weights packed again.
func (j *job) partition(rows int) {
	const leastRows = 64
	threads, kernels := parallel.Threads(), j.kernels
	j.rows, j.cols, j.depth = rows, max(taskCols, kernels.NR), max(panelDepth/kernels.Code.Size(), simd.Group)
	for j.cols > kernels.NR && threads > 1 && j.tasks() < 4*threads {
		j.cols /= 2
	}
	for down := 2; j.tasks() < threads && j.rows >= 2*leastRows; down++ {
		j.rows = numeric.RoundUp(numeric.CeilDiv(rows, down), kernels.MR)
	}
}

// preparedRows is the rows that threads take at least: a cache line of scales.
const preparedRows = 16

func (w *worker) quantizeRows(lo, hi int) {
	terms := simd.Padded(w.K)
	for i := lo * preparedRows; i < min(hi*preparedRows, w.M); i++ {
		values := w.floatRow(w.A.From(i, 0), w.K, terms)
		w.kernels.Quantize(w.a.From(i, 0).Data, w.scales.From(0, i).Data, values, w.scratch, terms, rowBytes(w.scales), true)
		for group := range numeric.CeilDiv(terms, simd.Group) {
			if !simd.InRange(*(*float32)(w.scales.From(group, i).Data)) {
				w.outOfRange.Store(true)
			}
		}
	}
}

var signBits = bytes.Repeat([]byte{0x80}, 1024)

// copyRows fills up each row with zeros, so that a panel may hold anything past its terms.
func (w *worker) copyRows(lo, hi int) {
	terms, add := w.padded(w.K), elementwise.Add[tensor.I8].Routine(w.tier)
	for first := lo * preparedRows; first < min(hi*preparedRows, w.M); first += preparedRows {
		rows := min(preparedRows, w.M-first)
		w.convert(w.a.From(first, 0), w.A.From(first, 0), rows, w.K)
		for i := first; i < first+rows; i++ {
			clearRow(w.a.From(i, w.K), terms-w.K)
			for k := 0; w.kernels.Unsigned && k < terms; k += len(signBits) {
				codes := w.a.From(i, k).Data
				add(codes, codes, unsafe.Pointer(&signBits[0]), nil, min(len(signBits), terms-k), false)
			}
		}
	}
}

func (w *worker) multiplyPanels(lo, hi int) {
	for ; lo < hi; lo++ {
		row, col, rows, cols := w.task(lo)
		w.multiplyTask(row, col, rows, cols)
	}
}

func (w *worker) multiplyTask(row, col, rows, cols int) {
	kernels, single := w.kernels, w.K <= w.depth
	width, height := numeric.RoundUp(cols, kernels.NR), numeric.RoundUp(rows, kernels.MR)
	if single { // each group of rows is done with before the next begins
		height = min(height, groupRows)
	}
	all := w.sums.dense(w.dtype, height, width)
	for k := 0; k < w.K; k += w.depth {
		b := w.pack(k, col, min(w.depth, w.K-k), cols)
		for i := 0; i < rows; i += groupRows {
			n, sums := min(groupRows, rows-i), all
			inPlace := !w.isScaled() && w.C.Col == 1 && cols == width && n%kernels.MR == 0
			switch {
			case inPlace:
				sums = w.C.From(row+i, col)
			case !single:
				sums = all.From(i, 0)
			}
			t := simd.Tile{Rows: n, Depth: b.terms, A: w.a.From(row+i, k).Data, ARow: rowBytes(w.a), CRow: rowBytes(sums), Add: k > 0}
			if w.isScaled() {
				if t.Scales, t.ScaleStep = w.scales.From(k/simd.Group, row+i).Data, rowBytes(w.scales); k == 0 {
					clearRow(sums, numeric.RoundUp(n, kernels.MR)*width)
				}
			}
			for p := range width / kernels.NR {
				t.C, t.Panel, t.Factors = sums.From(0, p*kernels.NR).Data, b.panel(p), b.factorsOf(p)
				kernels.Multiply(&t, w.scratch)
			}
			if k+w.depth >= w.K && !inPlace {
				w.floats.Finish(&w.Product, sums, row+i, col, n, cols)
			}
		}
	}
}
