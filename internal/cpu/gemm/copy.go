package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/internal/simd/movement"
)

// Copy copies a rows×cols matrix. If the two differ in dtype, one must be of the working dtype and have dense rows.
func (w *Worker) Copy(dst, src Matrix, rows, cols int) {
	if rows == 0 || cols == 0 {
		return
	}
	if w.canTranspose(dst, src, rows, cols) {
		w.transpose(dst, src, rows, cols)
		return
	}
	if w.canTranspose(dst.T(), src.T(), cols, rows) {
		w.transpose(dst.T(), src.T(), cols, rows)
		return
	}
	if dst.DType == src.DType {
		w.rearrange(dst, src, rows, cols)
		return
	}
	if dst.Col == 1 && src.Col == 1 {
		mapRows(elementwise.Cast[dst.DType][src.DType].Routine(w.tier), dst, src, rows, cols)
		return
	}
	// Rearrange the 16-bit side, which has fewer bytes.
	halves := Matrix{w.spare.get(rows * cols * 2), src.DType, cols, 1}
	if src.DType == w.dtype {
		halves.DType = dst.DType
	}
	w.Copy(halves, src, rows, cols)
	w.Copy(dst, halves, rows, cols)
}

// canTranspose reports whether a copy is a transposition into dense rows that the kernels can do.
func (w *Worker) canTranspose(dst, src Matrix, rows, cols int) bool {
	return w.isNative(dst) && src.Row == 1 && src.Col != 1 && w.kernels.Lanes > 1 && min(rows, cols) >= w.kernels.Lanes
}

// transpose copies in squares, the last of which overlap the others. It runs along the lines of the matrix whose lines are
// farther apart: those are likely to share cache sets, so each must be finished with before the next are begun.
func (w *Worker) transpose(dst, src Matrix, rows, cols int) {
	t, kernels, side := &w.tile, simd.For(w.tier, src.DType), w.kernels.Lanes
	t.BStep, t.CRow = src.Col*src.DType.Size(), dst.Row*w.size
	if numeric.Abs(t.BStep) > numeric.Abs(t.CRow) {
		t.Ahead, t.CAhead = side*t.BStep, 0
		dst, src, rows, cols = dst.T(), src.T(), cols, rows
	} else {
		t.Ahead, t.CAhead = 0, side*t.CRow
	}
	t.BNext, t.CNext = side*src.Col*src.DType.Size(), side*dst.Col*w.size
	squares := func(i, j, count int) {
		t.B, t.C, t.Depth = src.From(i, j).Data, dst.From(i, j).Data, count
		kernels.Transpose(t)
	}
	for next := 0; next < rows; next += side {
		i := min(next, rows-side)
		if squares(i, 0, cols/side); cols%side != 0 {
			squares(i, cols-side, 1)
		}
	}
}

// mapRows applies a routine of one input to matrices with dense rows.
func mapRows(routine elementwise.Routine, dst, src Matrix, rows, cols int) {
	if dst.Row == cols && src.Row == cols {
		rows, cols = 1, rows*cols
	}
	dstRow, srcRow := dst.Row*dst.DType.Size(), src.Row*src.DType.Size()
	for i := range rows {
		routine(unsafe.Add(dst.Data, i*dstRow), unsafe.Add(src.Data, i*srcRow), nil, nil, cols, false)
	}
}

// rearrange copies between matrices of one dtype.
func (w *Worker) rearrange(dst, src Matrix, rows, cols int) {
	if src.Col != 1 {
		dst, src, rows, cols = dst.T(), src.T(), cols, rows
	}
	size := src.DType.Size()
	b := movement.Block{Dst: dst.Data, Src: src.Data, Run: cols * size, Count: rows, SrcStep: src.Row * size, Width: size}
	switch {
	case src.Col == 1 && dst.Col == 1:
		b.DstStep, b.Ahead = dst.Row*size, 2*b.SrcStep
		movement.Rows(w.tier, &b)
	case src.Col == 1 && dst.Row == 1 && size <= 8 && min(rows, cols) >= movement.MinTranspose(size):
		b.DstStep, b.Ahead = dst.Col*size, movement.MinTranspose(size)*b.SrcStep
		movement.Transpose(w.tier, &b)
	case size == 2:
		copyElements[uint16](dst, src, rows, cols)
	case size == 4:
		copyElements[uint32](dst, src, rows, cols)
	case size == 8:
		copyElements[uint64](dst, src, rows, cols)
	default:
		copyElements[[2]uint64](dst, src, rows, cols)
	}
}

func copyElements[T any](dst, src Matrix, rows, cols int) {
	if rows > cols {
		dst, src, rows, cols = dst.T(), src.T(), cols, rows
	}
	dstStep, srcStep := dst.Col*dst.DType.Size(), src.Col*src.DType.Size()
	for i := range rows {
		to, from := dst.From(i, 0).Data, src.From(i, 0).Data
		for j := range cols {
			*(*T)(unsafe.Add(to, j*dstStep)) = *(*T)(unsafe.Add(from, j*srcStep))
		}
	}
}

// combine sets dst to an op of dst and src. Both have dense rows of the working dtype.
func (w *Worker) combine(op *elementwise.Op, dst, src Matrix, rows, cols int) {
	if dst.Row == cols && src.Row == cols {
		rows, cols = 1, rows*cols
	}
	routine := op[w.dtype].Routine(w.tier)
	for i := range rows {
		row := dst.From(i, 0).Data
		routine(row, row, src.From(i, 0).Data, nil, cols, false)
	}
}
