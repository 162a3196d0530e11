package blas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/tenon/tenon/internal/cpu/gemm"
)

// multiply is Gemm. Like the other routines, it reports whether it took the call.
func multiply[T float](tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int) bool {
	args := argumentsWith(alpha)
	return args.run(&gemm.Product{
		M: m, N: n, K: k, Alpha: float64(alpha), Beta: float64(beta),
		A: args.matrix(tA, m, k, a, lda), B: args.matrix(tB, k, n, b, ldb), C: args.matrix(blas.NoTrans, m, n, c, ldc),
	})
}

// multiplyVector is Gemv.
func multiplyVector[T float](tA blas.Transpose, m, n int, alpha T, a []T, lda int, x []T, incX int, beta T, y []T, incY int) bool {
	if tA != blas.NoTrans {
		m, n = n, m
	}
	args := argumentsWith(alpha)
	return args.run(&gemm.Product{
		M: m, N: 1, K: n, Alpha: float64(alpha), Beta: float64(beta),
		A: args.matrix(tA, m, n, a, lda), B: args.column(n, x, incX), C: args.column(m, y, incY),
	})
}

func (args *arguments[T]) run(p *gemm.Product) bool {
	if !args.declined {
		gemm.Multiply(tier, p)
	}
	return !args.declined
}
