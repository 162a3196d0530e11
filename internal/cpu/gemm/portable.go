package gemm

import (
	"unsafe"

	"golang.org/x/exp/constraints"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tenon/tenon/tensor"
)

// portable applies u to a·b by dot products. It takes one pass of terms, with a's rows and b's columns dense.
// gonum's Gemm would not do: it skips zeros, which loses NaNs, and its product with alpha spoils a complex infinity.
func (w *Worker) portable(u *update, a, b Matrix, m, n, k int) {
	var impl gonum.Implementation
	alpha, beta := u.alpha.Value(), u.beta.Value()
	switch w.dtype {
	case tensor.F32:
		applyDots(impl.Sdot, float32(alpha), float32(beta), u, a, b, m, n, k)
	case tensor.F64:
		applyDots(impl.Ddot, alpha, beta, u, a, b, m, n, k)
	case tensor.C64:
		applyDots(impl.Cdotu, 1, 1, u, a, b, m, n, k)
	case tensor.C128:
		applyDots(impl.Zdotu, 1, 1, u, a, b, m, n, k)
	case tensor.I32:
		applyDots(integerDot[int32], 1, 1, u, a, b, m, n, k)
	default:
		applyDots(integerDot[int64], 1, 1, u, a, b, m, n, k)
	}
}

// integerDot is a BLAS's Dot for increments of 1. It wraps on overflow.
func integerDot[T constraints.Signed](n int, x []T, _ int, y []T, _ int) (sum T) {
	i := 0
	for ; i+4 <= n; i += 4 {
		a, b := x[i:i+4:i+4], y[i:i+4:i+4]
		sum += a[0]*b[0] + a[1]*b[1] + a[2]*b[2] + a[3]*b[3]
	}
	for ; i < n; i++ {
		sum += x[i] * y[i]
	}
	return sum
}

func applyDots[T constraints.Signed | constraints.Float | constraints.Complex](
	dot func(int, []T, int, []T, int) T, alpha, beta T, u *update, a, b Matrix, m, n, k int,
) {
	row := func(x Matrix, i, length int) []T { return unsafe.Slice((*T)(x.From(i, 0).Data), length) }
	columnStep := b.Col * b.DType.Size()
	for i := range m {
		var addends []T
		if u.addend.Data != nil {
			addends = row(u.addend, i, n)
		}
		x, sums := row(a, i, k), row(u.c, i, n)
		for j := range sums {
			sum := dot(k, x, 1, unsafe.Slice((*T)(unsafe.Add(b.Data, j*columnStep)), k), 1)
			if alpha != 1 {
				sum *= alpha
			}
			if u.rowBias != nil {
				sum += unsafe.Slice((*T)(u.rowBias), m)[i]
			}
			if addends != nil && beta != 1 {
				sum += beta * addends[j]
			} else if addends != nil {
				sum += addends[j]
			}
			sums[j] = sum
		}
	}
}
