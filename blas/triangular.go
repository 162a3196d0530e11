package blas

import (
	"time"

	"gonum.org/v1/gonum/blas"

	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/gemm"
)

// An action is what a triangular matrix does to another.
type action bool

const multiplying, solving action = false, true

// applyTriangle is Trmm or Trsm. It reports whether it took the call.
func applyTriangle[T float](
	do action, s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha T, a []T, lda int, b []T, ldb int,
) bool {
	if !triangleRepays(s, m, n) {
		return false
	}
	args := argumentsWith(alpha)
	t := triangle[T]{
		do:    do,
		upper: is(&args, ul, blas.Upper, blas.Lower) == (tA == blas.NoTrans),
		unit:  is(&args, d, blas.Unit, blas.NonUnit),
		order: m, cols: n,
		b: args.matrix(blas.NoTrans, m, n, b, ldb),
	}
	if is(&args, s, blas.Left, blas.Right) {
		t.a = args.matrix(tA, m, m, a, lda)
	} else { // B·A is (Aᵀ·Bᵀ)ᵀ
		t.a, t.b, t.upper, t.order, t.cols = args.matrix(tA, n, n, a, lda).T(), t.b.T(), !t.upper, n, m
	}
	if !args.declined {
		t.apply(float64(alpha))
	}
	return !args.declined
}

// A triangle is a triangular matrix A that acts from the left on B, which is order×cols.
type triangle[T float] struct {
	a, b        gemm.Matrix
	order, cols int
	do          action
	upper, unit bool
}

// part returns a diagonal block of A, with its rows of B.
func (t triangle[T]) part(start, order int) triangle[T] {
	t.a, t.b, t.order = t.a.From(start, start), t.b.From(start, 0), order
	return t
}

// split cuts A into two diagonal blocks and the rectangle through which the source's rows of B affect the target's.
func (t *triangle[T]) split(first int) (source, target triangle[T], rectangle gemm.Matrix) {
	top, bottom := t.part(0, first), t.part(first, t.order-first)
	if t.upper {
		return bottom, top, t.a.From(0, first)
	}
	return top, bottom, t.a.From(first, 0)
}

// apply sets B to alpha·A·B or alpha·A⁻¹·B. Halving leaves nearly all the work to large products.
func (t *triangle[T]) apply(alpha float64) {
	if t.order <= blockOrder {
		t.applyBlock(alpha)
		return
	}
	source, target, rectangle := t.split(halve(t.order))
	p := gemm.Product{M: target.order, N: t.cols, K: source.order, A: rectangle, B: source.b, C: target.b}
	if t.do == solving {
		source.apply(alpha)
		p.Alpha, p.Beta = -1, alpha
		gemm.Multiply(tier, &p)
		target.apply(1)
	} else {
		target.apply(alpha)
		p.Alpha, p.Beta = alpha, 1
		gemm.Multiply(tier, &p)
		source.apply(alpha)
	}
}

// applyBlock divides B's columns, which are independent, among threads.
func (t *triangle[T]) applyBlock(alpha float64) {
	const productsPerNanosecond = 8
	width := blockWidth / t.b.DType.Size()
	work := time.Duration(t.cols) * time.Duration(t.order*t.order/2/productsPerNanosecond+1)
	if t.cols <= width || !parallel.Repays(work) {
		t.applyColumns(alpha, 0, t.cols)
		return
	}
	shared := *t
	parallel.For(t.cols, width, func(lo, hi int) { shared.applyColumns(alpha, lo, hi) })
}
