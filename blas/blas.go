// Package blas speeds up programs that use gonum, with no cgo:
//
//	blas64.Use(blas.Implementation{})
//	blas32.Use(blas.Implementation{})
//
// Gemm, Gemv, Syrk, Trmm and Trsm run on Tenon's matrix kernels, for float32 and float64, on up to GOMAXPROCS
// threads. Their results do not depend on the number of threads. Everything else is gonum's, as are calls that are
// too small to gain, and all calls on a CPU that has neither AVX2 nor NEON.
//
// Bad arguments panic as they do in gonum. Results differ from gonum's in rounding, and where a zero meets an infinity
// or a NaN: gonum skips some of those products, and here they are NaN in every routine and at every size.
// An operand that alpha or beta multiplies by zero is not read.
package blas

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
)

// Implementation is a BLAS for blas32.Use and blas64.Use. It is safe for concurrent use.
// Matrices are row-major, and in the methods' comments op(A) is A or Aᵀ, as the transpose argument says.
type Implementation struct {
	gonum.Implementation
}

var (
	_ blas.Float32 = Implementation{}
	_ blas.Float64 = Implementation{}
)

// Dgemm computes C = alpha·op(A)·op(B) + beta·C, where op(A) is m×k and op(B) is k×n.
func (impl Implementation) Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	if !gemmRepays(m, n, k) || !multiply(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) {
		gonumGemm(impl.Implementation.Dgemm, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	}
}

// Sgemm is [Implementation.Dgemm] for float32.
func (impl Implementation) Sgemm(tA, tB blas.Transpose, m, n, k int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int) {
	if !gemmRepays(m, n, k) || !multiply(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) {
		gonumGemm(impl.Implementation.Sgemm, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	}
}

// Dgemv computes y = alpha·op(A)·x + beta·y, where A is m×n.
func (impl Implementation) Dgemv(tA blas.Transpose, m, n int, alpha float64, a []float64, lda int, x []float64, incX int, beta float64, y []float64, incY int) {
	if !gemvRepays(tA, m, n) || !multiplyVector(tA, m, n, alpha, a, lda, x, incX, beta, y, incY) {
		impl.Implementation.Dgemv(tA, m, n, alpha, a, lda, x, incX, beta, trimResult(tA, n, y, incY), incY)
	}
}

// Sgemv is [Implementation.Dgemv] for float32.
func (impl Implementation) Sgemv(tA blas.Transpose, m, n int, alpha float32, a []float32, lda int, x []float32, incX int, beta float32, y []float32, incY int) {
	if !gemvRepays(tA, m, n) || !multiplyVector(tA, m, n, alpha, a, lda, x, incX, beta, y, incY) {
		impl.Implementation.Sgemv(tA, m, n, alpha, a, lda, x, incX, beta, trimResult(tA, n, y, incY), incY)
	}
}

// Dger computes A += alpha·x·yᵀ, where A is m×n.
func (impl Implementation) Dger(m, n int, alpha float64, x []float64, incX int, y []float64, incY int, a []float64, lda int) {
	gonumGer(impl.Implementation.Dger, m, n, alpha, x, incX, y, incY, a, lda)
}

// Sger is [Implementation.Dger] for float32.
func (impl Implementation) Sger(m, n int, alpha float32, x []float32, incX int, y []float32, incY int, a []float32, lda int) {
	gonumGer(impl.Implementation.Sger, m, n, alpha, x, incX, y, incY, a, lda)
}

// Dsyr computes one triangle of A += alpha·x·xᵀ.
func (impl Implementation) Dsyr(ul blas.Uplo, n int, alpha float64, x []float64, incX int, a []float64, lda int) {
	impl.Implementation.Dsyr(ul, n, alpha, x, incX, a, lda)
	restoreSymmetric(alpha, n, 1, vector(n, x, incX), inTriangle(ul, a, lda))
}

// Ssyr is [Implementation.Dsyr] for float32.
func (impl Implementation) Ssyr(ul blas.Uplo, n int, alpha float32, x []float32, incX int, a []float32, lda int) {
	impl.Implementation.Ssyr(ul, n, alpha, x, incX, a, lda)
	restoreSymmetric(alpha, n, 1, vector(n, x, incX), inTriangle(ul, a, lda))
}

// Dsyrk computes one triangle of C = alpha·op(A)·op(A)ᵀ + beta·C, where op(A) is n×k.
func (impl Implementation) Dsyrk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int) {
	if !syrkRepays(n, k) || !syrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc) {
		impl.Implementation.Dsyrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
		restoreSymmetric(alpha, n, k, op(tA, a, lda), inTriangle(ul, c, ldc))
	}
}

// Ssyrk is [Implementation.Dsyrk] for float32.
func (impl Implementation) Ssyrk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float32, a []float32, lda int, beta float32, c []float32, ldc int) {
	if !syrkRepays(n, k) || !syrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc) {
		impl.Implementation.Ssyrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
		restoreSymmetric(alpha, n, k, op(tA, a, lda), inTriangle(ul, c, ldc))
	}
}

// Dsyr2k computes one triangle of C = alpha·(op(A)·op(B)ᵀ + op(B)·op(A)ᵀ) + beta·C.
func (impl Implementation) Dsyr2k(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	impl.Implementation.Dsyr2k(ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	restoreRank2(alpha, n, k, op(tA, a, lda), op(tA, b, ldb), inTriangle(ul, c, ldc))
}

// Ssyr2k is [Implementation.Dsyr2k] for float32.
func (impl Implementation) Ssyr2k(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int) {
	impl.Implementation.Ssyr2k(ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	restoreRank2(alpha, n, k, op(tA, a, lda), op(tA, b, ldb), inTriangle(ul, c, ldc))
}

// Dtrmm computes B = alpha·op(A)·B or B = alpha·B·op(A), where A is triangular and B is m×n.
func (impl Implementation) Dtrmm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	if !applyTriangle(multiplying, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) &&
		!applyByVectors(multiplying, impl.Dtrmv, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) {
		impl.Implementation.Dtrmm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}

// Strmm is [Implementation.Dtrmm] for float32.
func (impl Implementation) Strmm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float32, a []float32, lda int, b []float32, ldb int) {
	if !applyTriangle(multiplying, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) &&
		!applyByVectors(multiplying, impl.Strmv, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) {
		impl.Implementation.Strmm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}

// Dtrsm computes B = alpha·op(A)⁻¹·B or B = alpha·B·op(A)⁻¹, where A is triangular and B is m×n.
func (impl Implementation) Dtrsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	if !applyTriangle(solving, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) &&
		!applyByVectors(solving, impl.Dtrsv, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) {
		impl.Implementation.Dtrsm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}

// Strsm is [Implementation.Dtrsm] for float32.
func (impl Implementation) Strsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float32, a []float32, lda int, b []float32, ldb int) {
	if !applyTriangle(solving, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) &&
		!applyByVectors(solving, impl.Strsv, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) {
		impl.Implementation.Strsm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}
