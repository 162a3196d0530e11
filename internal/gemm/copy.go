package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/simd/move"
	"github.com/tenon/tenon/internal/simd/vmath"
)

// Copy copies a rows×cols matrix. If the two differ in dtype, one must be of the working dtype and have dense rows.
func (w *Worker) Copy(dst, src Matrix, rows, cols int) {
	if rows == 0 || cols == 0 {
		return
	}
	if dst.DType == src.DType {
		w.rearrange(dst, src, rows, cols)
		return
	}
	if dst.Col == 1 && src.Col == 1 {
		mapRows(vmath.Cast[dst.DType][src.DType].Routine(w.tier), dst, src, rows, cols)
		return
	}
	// The halves are the ones to rearrange, being fewer bytes.
	halves := Matrix{w.spare.get(rows * cols * 2), src.DType, cols, 1}
	if src.DType == w.dtype {
		halves.DType = dst.DType
	}
	w.Copy(halves, src, rows, cols)
	w.Copy(dst, halves, rows, cols)
}

// mapRows applies a routine of one input to matrices with dense rows.
func mapRows(routine vmath.Routine, dst, src Matrix, rows, cols int) {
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
	b := move.Block{Dst: dst.Data, Src: src.Data, Run: cols * size, Count: rows, SrcStep: src.Row * size, Width: size}
	switch {
	case src.Col == 1 && dst.Col == 1:
		b.DstStep, b.Ahead = dst.Row*size, 2*b.SrcStep
		move.Rows(w.tier, &b)
	case src.Col == 1 && dst.Row == 1 && size <= 8 && min(rows, cols) >= move.MinTranspose(size):
		b.DstStep, b.Ahead = dst.Col*size, move.MinTranspose(size)*b.SrcStep
		move.Transpose(w.tier, &b)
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

// add adds src to dst. Both have dense rows of the working dtype.
func (w *Worker) add(dst, src Matrix, rows, cols int) {
	add := vmath.Add[w.dtype].Routine(w.tier)
	for i := range rows {
		row := dst.From(i, 0).Data
		add(row, row, src.From(i, 0).Data, nil, cols, false)
	}
}
