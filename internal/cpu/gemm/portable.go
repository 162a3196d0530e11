package gemm

import (
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tenon/tenon/tensor"
)

// Gonum starts goroutines of its own, outside the budget of threads, for a group of rows with more columns.
const portableCols = 192

// A blasFunc is a BLAS's Gemm.
type blasFunc[T any] = func(tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)

type number interface {
	int32 | int64 | float32 | float64 | complex64 | complex128
}

// portable applies u to a·b, where there is no assembly. It takes one pass of terms, with a's rows and b's columns dense.
func (w *Worker) portable(u *update, a, b Matrix, m, n, k int) {
	var impl gonum.Implementation
	alpha, beta := u.alpha.Value(), u.beta.Value()
	switch w.dtype {
	case tensor.F32:
		applyGemm(w, impl.Sgemm, float32(alpha), float32(beta), u, a, b, m, n, k)
	case tensor.F64:
		applyGemm(w, impl.Dgemm, alpha, beta, u, a, b, m, n, k)
	case tensor.C64:
		applyGemm(w, impl.Cgemm, 1, 1, u, a, b, m, n, k)
	case tensor.C128:
		applyGemm(w, impl.Zgemm, 1, 1, u, a, b, m, n, k)
	case tensor.I32:
		applyGemm(w, integerGemm[int32], 1, 1, u, a, b, m, n, k)
	default:
		applyGemm(w, integerGemm[int64], 1, 1, u, a, b, m, n, k)
	}
}

func applyGemm[T number](w *Worker, gemm blasFunc[T], alpha, beta T, u *update, a, b Matrix, m, n, k int) {
	sums := unsafe.Slice((*T)(w.spare.get(m*n*w.size)), m*n)
	if k == 0 {
		clear(sums)
	} else {
		// With B transposed gonum takes dot products. Its other forms skip zeros in A, and so lose NaNs in B.
		lda, ldb := max(a.Row, k), max(b.Col, k)
		gemm(blas.NoTrans, blas.Trans, m, n, k, 1,
			unsafe.Slice((*T)(a.Data), (m-1)*lda+k), lda, unsafe.Slice((*T)(b.Data), (n-1)*ldb+k), ldb, 0, sums, n)
	}
	for i := range m {
		row := sums[i*n:][:n]
		if alpha != 1 {
			for j := range row {
				row[j] *= alpha
			}
		}
		if u.rowBias != nil {
			bias := unsafe.Slice((*T)(u.rowBias), m)[i]
			for j := range row {
				row[j] += bias
			}
		}
		if u.addend.Data != nil {
			for j, addend := range unsafe.Slice((*T)(u.addend.From(i, 0).Data), n) {
				if beta != 1 {
					addend *= beta
				}
				row[j] += addend
			}
		}
		copy(unsafe.Slice((*T)(u.c.From(i, 0).Data), n), row)
	}
}

// integerGemm is a Gemm for the one form that portable uses, c = a·bᵀ. It wraps on overflow.
func integerGemm[T int32 | int64](_, _ blas.Transpose, m, n, k int, _ T, a []T, lda int, b []T, ldb int, _ T, c []T, ldc int) {
	// Past an odd edge, the last row or column is computed twice.
	for i := 0; i < m; i += 2 {
		below := min(i+1, m-1)
		for j := 0; j < n; j += 2 {
			right := min(j+1, n-1)
			c[i*ldc+j], c[i*ldc+right], c[below*ldc+j], c[below*ldc+right] = fourDots(a[i*lda:][:k], a[below*lda:], b[j*ldb:], b[right*ldb:])
		}
	}
}

func fourDots[T int32 | int64](a0, a1, b0, b1 []T) (s00, s01, s10, s11 T) {
	a1, b0, b1 = a1[:len(a0)], b0[:len(a0)], b1[:len(a0)]
	for k, x := range a0 {
		s00 += x * b0[k]
		s01 += x * b1[k]
		s10 += a1[k] * b0[k]
		s11 += a1[k] * b1[k]
	}
	return s00, s01, s10, s11
}
