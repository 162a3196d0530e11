package main

import (
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tenon/tenon/tensor"
)

// routines are gonum's BLAS for one precision. Its other packages have no float32.
type routines[T float32 | float64] struct {
	gemm func(tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)
	gemv func(tA blas.Transpose, m, n int, alpha T, a []T, lda int, x []T, incX int, beta T, y []T, incY int)
	axpy func(n int, alpha T, x []T, incX int, y []T, incY int)
	copy func(n int, x []T, incX int, y []T, incY int)
}

func gonumWays(p *problem) []func() way {
	var g gonum.Implementation
	var call way
	switch p.inputs[0].DType() {
	case tensor.F32:
		call = routines[float32]{g.Sgemm, g.Sgemv, g.Saxpy, g.Scopy}.way(p)
	case tensor.F64:
		call = routines[float64]{g.Dgemm, g.Dgemv, g.Daxpy, g.Dcopy}.way(p)
	}
	if call == nil {
		return nil
	}
	return []func() way{func() way { return call }}
}

func (r routines[T]) way(p *problem) way {
	y := make([]T, p.want.Len())
	fill := r.filler(p, as[T](p.data[0]), y)
	if fill == nil {
		return nil
	}
	return func() []byte {
		fill()
		return as[byte](y)
	}
}

// filler returns a function that computes y from x and the other inputs, or nil if BLAS has no such routine.
func (r routines[T]) filler(p *problem, x, y []T) func() {
	first := p.inputs[0]
	width := first.Dim(-1)
	height := len(x) / width
	switch {
	case p.Op == "MatMul" && first.Rank() > 1 && p.inputs[1].Rank() == first.Rank():
		b, m, n := as[T](p.data[1]), first.Dim(-2), p.want.Dim(-1)
		return func() {
			for i := range height / m {
				r.gemm(blas.NoTrans, blas.NoTrans, m, n, width, 1, x[i*m*width:], width, b[i*width*n:], n, 0, y[i*m*n:], n)
			}
		}
	case p.Op == "Linear" && len(p.inputs) == 2 && p.Attrs["activation"] == nil:
		weight, n := as[T](p.data[1]), p.want.Dim(-1)
		if height == 1 {
			return func() { r.gemv(blas.NoTrans, n, width, 1, weight, width, x, 1, 0, y, 1) }
		}
		return func() { r.gemm(blas.NoTrans, blas.Trans, height, n, width, 1, x, width, weight, width, 0, y, n) }
	case p.Op == "Add" && p.inputs[1].Dim(-1) == width:
		b := as[T](p.data[1])
		return func() {
			for i := 0; i < len(y); i += len(b) {
				r.copy(len(b), x[i:], 1, y[i:], 1)
				r.axpy(len(b), 1, b, 1, y[i:], 1)
			}
		}
	case p.Op == "Sum" && first.Rank() == 2:
		ones, rows, axes := slices.Repeat([]T{1}, max(height, width)), make([]T, height), p.reducedAxes()
		if len(axes) == 1 {
			return func() {
				r.gemv([]blas.Transpose{blas.Trans, blas.NoTrans}[axes[0]], height, width, 1, x, width, ones, 1, 0, y, 1)
			}
		}
		return func() {
			r.gemv(blas.NoTrans, height, width, 1, x, width, ones, 1, 0, rows, 1)
			r.gemv(blas.NoTrans, 1, height, 1, rows, height, ones, 1, 0, y, 1)
		}
	case (p.Op == "Slice" || p.Op == "StridedSlice") && first.Rank() == 2:
		rows, columns, n := p.runs()[0], p.runs()[1], p.want.Dim(1)
		if columns.reversed {
			columns.step = -columns.step
		}
		return func() {
			for i := range p.want.Dim(0) {
				r.copy(n, x[(rows.start+i*rows.step)*width+columns.start:], columns.step, y[i*n:], 1)
			}
		}
	}
	return nil
}
