package blas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/tenon/tenon/internal/cpu/gemm"
)

// syrk reports whether it took the call.
func syrk[T float](ul blas.Uplo, tA blas.Transpose, n, k int, alpha T, a []T, lda int, beta T, c []T, ldc int) bool {
	args := argumentsWith(alpha)
	g := rankKUpdate[T]{upper: is(&args, ul, blas.Upper, blas.Lower), k: k, alpha: alpha, beta: beta}
	g.a, g.c = args.matrix(tA, n, k, a, lda), args.matrix(blas.NoTrans, n, n, c, ldc)
	if !args.declined {
		g.update(0, n)
	}
	return !args.declined
}

// A rankKUpdate is one triangle of C = alpha·A·Aᵀ + beta·C, where A has k columns.
type rankKUpdate[T float] struct {
	a, c        gemm.Matrix
	upper       bool
	k           int
	alpha, beta T
}

// update computes the diagonal block of C that starts at a row. It recurses on two smaller diagonal blocks, and computes the
// rectangle between them as a general product.
func (g *rankKUpdate[T]) update(start, order int) {
	if order <= blockOrder {
		g.updateBlock(start, order)
		return
	}
	first := halve(order)
	g.update(start, first)
	g.update(start+first, order-first)
	i, rows, j, cols := start, first, start+first, order-first
	if !g.upper {
		i, rows, j, cols = j, cols, i, rows
	}
	g.multiply(g.c.From(i, j), i, rows, j, cols, g.beta)
}

func (g *rankKUpdate[T]) multiply(c gemm.Matrix, i, rows, j, cols int, beta T) {
	gemm.Multiply(tier, &gemm.Product{
		M: rows, N: cols, K: g.k, A: g.a.From(i, 0), B: g.a.From(j, 0).T(), C: c, Alpha: float64(g.alpha), Beta: float64(beta),
	})
}

// updateBlock computes the whole square in scratch memory, since C's other triangle must be neither read nor written.
func (g *rankKUpdate[T]) updateBlock(start, order int) {
	s := scratches.Get().(*scratch)
	square := s.matrix(g.c.DType)
	g.multiply(square, start, order, start, order, 0)
	for i := range order {
		j, n := 0, i+1
		if g.upper {
			j, n = i, order-i
		}
		from, to := elements[T](square, i, j, n), elements[T](g.c, start+i, start+j, n)
		if beta := g.beta; beta == 0 {
			copy(to, from)
		} else {
			for j, sum := range from {
				to[j] = beta*to[j] + sum
			}
		}
	}
	scratches.Put(s)
}
