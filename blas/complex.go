package blas

import "gonum.org/v1/gonum/blas"

// These are gonum's routines, with the corrections of corrections.go.

// Zgbmv computes y = alpha·op(A)·x + beta·y, where A is an m×n band matrix.
func (impl Implementation) Zgbmv(tA blas.Transpose, m, n, kL, kU int, alpha complex128, a []complex128, lda int, x []complex128, incX int, beta complex128, y []complex128, incY int) {
	gonumGbmv(impl.Implementation.Zgbmv, impl.Zscal, tA, m, n, kL, kU, alpha, a, lda, x, incX, beta, y, incY)
}

// Cgbmv is [Implementation.Zgbmv] for complex64.
func (impl Implementation) Cgbmv(tA blas.Transpose, m, n, kL, kU int, alpha complex64, a []complex64, lda int, x []complex64, incX int, beta complex64, y []complex64, incY int) {
	gonumGbmv(impl.Implementation.Cgbmv, impl.Cscal, tA, m, n, kL, kU, alpha, a, lda, x, incX, beta, y, incY)
}

// Zgeru computes A += alpha·x·yᵀ, where A is m×n.
func (impl Implementation) Zgeru(m, n int, alpha complex128, x []complex128, incX int, y []complex128, incY int, a []complex128, lda int) {
	impl.Implementation.Zgeru(m, n, alpha, x, incX, y, incY, a, lda)
	restore(alpha, m, n, 1, vector(m, x, incX), vector(n, y, incY), result[complex128]{strided: op(blas.NoTrans, a, lda)})
}

// Cgeru is [Implementation.Zgeru] for complex64.
func (impl Implementation) Cgeru(m, n int, alpha complex64, x []complex64, incX int, y []complex64, incY int, a []complex64, lda int) {
	impl.Implementation.Cgeru(m, n, alpha, x, incX, y, incY, a, lda)
	restore(alpha, m, n, 1, vector(m, x, incX), vector(n, y, incY), result[complex64]{strided: op(blas.NoTrans, a, lda)})
}

// Zgerc computes A += alpha·x·yᴴ, where A is m×n.
func (impl Implementation) Zgerc(m, n int, alpha complex128, x []complex128, incX int, y []complex128, incY int, a []complex128, lda int) {
	impl.Implementation.Zgerc(m, n, alpha, x, incX, y, incY, a, lda)
	restore(alpha, n, m, 1, vector(n, y, incY), vector(m, x, incX), result[complex128]{strided: op(blas.Trans, a, lda)})
}

// Cgerc is [Implementation.Zgerc] for complex64.
func (impl Implementation) Cgerc(m, n int, alpha complex64, x []complex64, incX int, y []complex64, incY int, a []complex64, lda int) {
	impl.Implementation.Cgerc(m, n, alpha, x, incX, y, incY, a, lda)
	restore(alpha, n, m, 1, vector(n, y, incY), vector(m, x, incX), result[complex64]{strided: op(blas.Trans, a, lda)})
}

// Zher computes one triangle of A += alpha·x·xᴴ.
func (impl Implementation) Zher(ul blas.Uplo, n int, alpha float64, x []complex128, incX int, a []complex128, lda int) {
	impl.Implementation.Zher(ul, n, alpha, x, incX, a, lda)
	restoreSymmetric(complex(alpha, 0), n, 1, vector(n, x, incX), inTriangle(ul, a, lda))
}

// Cher is [Implementation.Zher] for complex64.
func (impl Implementation) Cher(ul blas.Uplo, n int, alpha float32, x []complex64, incX int, a []complex64, lda int) {
	impl.Implementation.Cher(ul, n, alpha, x, incX, a, lda)
	restoreSymmetric(complex(alpha, 0), n, 1, vector(n, x, incX), inTriangle(ul, a, lda))
}

// Zhpr is [Implementation.Zher] for a packed triangle.
func (impl Implementation) Zhpr(ul blas.Uplo, n int, alpha float64, x []complex128, incX int, ap []complex128) {
	impl.Implementation.Zhpr(ul, n, alpha, x, incX, ap)
	restoreSymmetric(complex(alpha, 0), n, 1, vector(n, x, incX), inPacked(ul, ap, n))
}

// Chpr is [Implementation.Zhpr] for complex64.
func (impl Implementation) Chpr(ul blas.Uplo, n int, alpha float32, x []complex64, incX int, ap []complex64) {
	impl.Implementation.Chpr(ul, n, alpha, x, incX, ap)
	restoreSymmetric(complex(alpha, 0), n, 1, vector(n, x, incX), inPacked(ul, ap, n))
}

// Zher2 computes one triangle of A += alpha·x·yᴴ + conj(alpha)·y·xᴴ.
func (impl Implementation) Zher2(ul blas.Uplo, n int, alpha complex128, x []complex128, incX int, y []complex128, incY int, a []complex128, lda int) {
	impl.Implementation.Zher2(ul, n, alpha, x, incX, y, incY, a, lda)
	restoreRank2(alpha, n, 1, vector(n, x, incX), vector(n, y, incY), inTriangle(ul, a, lda))
}

// Cher2 is [Implementation.Zher2] for complex64.
func (impl Implementation) Cher2(ul blas.Uplo, n int, alpha complex64, x []complex64, incX int, y []complex64, incY int, a []complex64, lda int) {
	impl.Implementation.Cher2(ul, n, alpha, x, incX, y, incY, a, lda)
	restoreRank2(alpha, n, 1, vector(n, x, incX), vector(n, y, incY), inTriangle(ul, a, lda))
}

// Zhpr2 is [Implementation.Zher2] for a packed triangle.
func (impl Implementation) Zhpr2(ul blas.Uplo, n int, alpha complex128, x []complex128, incX int, y []complex128, incY int, ap []complex128) {
	impl.Implementation.Zhpr2(ul, n, alpha, x, incX, y, incY, ap)
	restoreRank2(alpha, n, 1, vector(n, x, incX), vector(n, y, incY), inPacked(ul, ap, n))
}

// Chpr2 is [Implementation.Zhpr2] for complex64.
func (impl Implementation) Chpr2(ul blas.Uplo, n int, alpha complex64, x []complex64, incX int, y []complex64, incY int, ap []complex64) {
	impl.Implementation.Chpr2(ul, n, alpha, x, incX, y, incY, ap)
	restoreRank2(alpha, n, 1, vector(n, x, incX), vector(n, y, incY), inPacked(ul, ap, n))
}

// Zsyrk is [Implementation.Dsyrk] for complex128.
func (impl Implementation) Zsyrk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha complex128, a []complex128, lda int, beta complex128, c []complex128, ldc int) {
	impl.Implementation.Zsyrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
	restoreSymmetric(alpha, n, k, op(tA, a, lda), inTriangle(ul, c, ldc))
}

// Csyrk is [Implementation.Zsyrk] for complex64.
func (impl Implementation) Csyrk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha complex64, a []complex64, lda int, beta complex64, c []complex64, ldc int) {
	impl.Implementation.Csyrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
	restoreSymmetric(alpha, n, k, op(tA, a, lda), inTriangle(ul, c, ldc))
}

// Zherk computes one triangle of C = alpha·op(A)·op(A)ᴴ + beta·C, where op(A) is n×k.
func (impl Implementation) Zherk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float64, a []complex128, lda int, beta float64, c []complex128, ldc int) {
	impl.Implementation.Zherk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
	restoreSymmetric(complex(alpha, 0), n, k, op(tA, a, lda), inTriangle(ul, c, ldc))
}

// Cherk is [Implementation.Zherk] for complex64.
func (impl Implementation) Cherk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float32, a []complex64, lda int, beta float32, c []complex64, ldc int) {
	impl.Implementation.Cherk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
	restoreSymmetric(complex(alpha, 0), n, k, op(tA, a, lda), inTriangle(ul, c, ldc))
}

// Zsyr2k is [Implementation.Dsyr2k] for complex128.
func (impl Implementation) Zsyr2k(ul blas.Uplo, tA blas.Transpose, n, k int, alpha complex128, a []complex128, lda int, b []complex128, ldb int, beta complex128, c []complex128, ldc int) {
	impl.Implementation.Zsyr2k(ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	restoreRank2(alpha, n, k, op(tA, a, lda), op(tA, b, ldb), inTriangle(ul, c, ldc))
}

// Csyr2k is [Implementation.Zsyr2k] for complex64.
func (impl Implementation) Csyr2k(ul blas.Uplo, tA blas.Transpose, n, k int, alpha complex64, a []complex64, lda int, b []complex64, ldb int, beta complex64, c []complex64, ldc int) {
	impl.Implementation.Csyr2k(ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	restoreRank2(alpha, n, k, op(tA, a, lda), op(tA, b, ldb), inTriangle(ul, c, ldc))
}

// Zher2k computes one triangle of C = alpha·op(A)·op(B)ᴴ + conj(alpha)·op(B)·op(A)ᴴ + beta·C.
func (impl Implementation) Zher2k(ul blas.Uplo, tA blas.Transpose, n, k int, alpha complex128, a []complex128, lda int, b []complex128, ldb int, beta float64, c []complex128, ldc int) {
	impl.Implementation.Zher2k(ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	restoreRank2(alpha, n, k, op(tA, a, lda), op(tA, b, ldb), inTriangle(ul, c, ldc))
}

// Cher2k is [Implementation.Zher2k] for complex64.
func (impl Implementation) Cher2k(ul blas.Uplo, tA blas.Transpose, n, k int, alpha complex64, a []complex64, lda int, b []complex64, ldb int, beta float32, c []complex64, ldc int) {
	impl.Implementation.Cher2k(ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	restoreRank2(alpha, n, k, op(tA, a, lda), op(tA, b, ldb), inTriangle(ul, c, ldc))
}

// Ztrmm computes B = alpha·op(A)·B or B = alpha·B·op(A), where A is triangular and B is m×n.
func (impl Implementation) Ztrmm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha complex128, a []complex128, lda int, b []complex128, ldb int) {
	if !applyByVectors(multiplying, impl.Ztrmv, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) {
		impl.Implementation.Ztrmm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}

// Ctrmm is [Implementation.Ztrmm] for complex64.
func (impl Implementation) Ctrmm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha complex64, a []complex64, lda int, b []complex64, ldb int) {
	if !applyByVectors(multiplying, impl.Ctrmv, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) {
		impl.Implementation.Ctrmm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}

// Ztrsm computes B = alpha·op(A)⁻¹·B or B = alpha·B·op(A)⁻¹, where A is triangular and B is m×n.
func (impl Implementation) Ztrsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha complex128, a []complex128, lda int, b []complex128, ldb int) {
	if !applyByVectors(solving, impl.Ztrsv, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) {
		impl.Implementation.Ztrsm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}

// Ctrsm is [Implementation.Ztrsm] for complex64.
func (impl Implementation) Ctrsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha complex64, a []complex64, lda int, b []complex64, ldb int) {
	if !applyByVectors(solving, impl.Ctrsv, s, ul, tA, d, m, n, alpha, a, lda, b, ldb) {
		impl.Implementation.Ctrsm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	}
}
