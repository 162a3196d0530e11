package blas

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/cpu/gemm"
	simdgemm "github.com/tenon/tenon/internal/simd/gemm"
)

// applyColumns applies a block to copies of B's columns, whose rows the kernels can read in whole vectors.
func (t *triangle[T]) applyColumns(alpha float64, lo, hi int) {
	dt, size := t.b.DType, t.b.DType.Size()
	w, memory := gemm.Acquire(tier, dt), scratches.Get().(*scratch)
	a, block := t.a, memory.matrix(dt)
	b := block
	if last := t.order - 1; t.upper { // backwards, it is a lower triangle
		a, b = a.From(last, last), b.From(last, 0)
		a.Row, a.Col, b.Row = -a.Row, -a.Col, -b.Row
	}
	s := diagonalBlock[T]{kernels: simdgemm.For(tier, dt), tile: &memory.tile, a: a.Data, b: b.Data, order: t.order, unit: t.unit}
	*s.tile = simdgemm.Tile{
		ARow: a.Row * size, AStep: a.Col * size, BStep: b.Row * size, BNext: s.kernels.NR * size, CRow: b.Row * size, AddendRow: b.Row * size,
	}
	for j := lo; j < hi; j += s.tile.Cols {
		cols := min(blockWidth/size, hi-j)
		if spare := -cols & (s.kernels.Lanes - 1); spare > 0 { // stale subnormals would be slow to multiply
			for i := range t.order {
				clear(elements[T](block, i, cols, spare))
			}
		}
		w.Copy(block, t.b.From(0, j), t.order, cols)
		if s.tile.Cols = cols; t.do == solving {
			s.solve(alpha)
		} else {
			s.multiply(alpha)
		}
		w.Copy(t.b.From(0, j), block, t.order, cols)
	}
	s.tile.A = nil
	scratches.Put(memory)
	w.Release()
}

// A diagonalBlock applies a small lower triangle A to a scratch block B, in place. It takes MR rows
// at a time, and single rows only along the diagonal.
type diagonalBlock[T float] struct {
	kernels *simdgemm.Kernels
	tile    *simdgemm.Tile // holds the strides and B's columns
	a, b    unsafe.Pointer
	order   int
	unit    bool
}

// combine sets some rows of B from i on to beta times themselves, plus alpha times the terms for the rows from lo to hi.
func (s *diagonalBlock[T]) combine(i, rows, lo, hi int, alpha, beta float64) {
	t := s.tile
	t.Rows, t.Depth, t.Alpha, t.Beta = rows, hi-lo, simdgemm.ScalarOf(alpha), simdgemm.ScalarOf(beta)
	t.A, t.B, t.C = unsafe.Add(s.a, i*t.ARow+lo*t.AStep), unsafe.Add(s.b, lo*t.BStep), unsafe.Add(s.b, i*t.BStep)
	t.Addend = t.C
	s.kernels.Microkernel(t)
}

func (s *diagonalBlock[T]) diagonal(i int) float64 {
	if s.unit {
		return 1
	}
	return float64(*(*T)(unsafe.Add(s.a, i*(s.tile.ARow+s.tile.AStep))))
}

// solve substitutes forwards.
func (s *diagonalBlock[T]) solve(alpha float64) {
	for first := 0; first < s.order; first += s.kernels.MR {
		end := min(first+s.kernels.MR, s.order)
		if first > 0 || alpha != 1 {
			s.combine(first, end-first, 0, first, -1, alpha)
		}
		for i := first; i < end; i++ {
			if i > first {
				s.combine(i, 1, first, i, -1, 1)
			}
			if !s.unit {
				s.divide(i)
			}
		}
	}
}

// divide divides a row of B by its diagonal element. It uses the reciprocal, unless that would lose range or digits.
func (s *diagonalBlock[T]) divide(i int) {
	divisor, limit := s.diagonal(i), 0x1p126
	if unsafe.Sizeof(T(0)) == 8 {
		limit = 0x1p1022
	}
	if size := math.Abs(divisor); 1/limit <= size && size <= limit {
		s.combine(i, 1, i, i, 1, 1/divisor)
		return
	}
	row := unsafe.Slice((*T)(unsafe.Add(s.b, i*s.tile.BStep)), s.tile.Cols)
	for j := range row {
		row[j] /= T(divisor)
	}
}

// multiply works in place from the last row up, since each result depends only on its own row and those above it.
func (s *diagonalBlock[T]) multiply(alpha float64) {
	for end := s.order; end > 0; end -= s.kernels.MR {
		first := max(end-s.kernels.MR, 0)
		for i := end - 1; i >= first; i-- {
			s.combine(i, 1, first, i, 1, s.diagonal(i))
		}
		if first > 0 || alpha != 1 {
			s.combine(first, end-first, 0, first, alpha, alpha)
		}
	}
}
