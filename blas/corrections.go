package blas

import (
	"math/cmplx"

	"gonum.org/v1/gonum/blas"

	"github.com/tenon/tenon/internal/core/numeric"
)

// This file corrects the calls that go to gonum. Many of its loops skip a factor that is zero, which loses the NaN
// of zero times an infinity or a NaN. With finite operands a correction costs one pass over them.

func isFinite[T scalar](x T) bool { return x*0 == 0 }

// A strided matrix has element (i, j) at start + i*row + j*col.
type strided[T scalar] struct {
	data            []T
	start, row, col int
}

// op returns A or its transpose.
func op[T scalar](t blas.Transpose, a []T, lda int) strided[T] {
	if t == blas.NoTrans {
		return strided[T]{a, 0, lda, 1}
	}
	return strided[T]{a, 0, 1, lda}
}

// vector returns x as one column. With a negative increment, it starts at the far end.
func vector[T scalar](n int, x []T, inc int) strided[T] {
	return strided[T]{x, max(0, (1-n)*inc), inc, 0}
}

func (m strided[T]) at(i, j int) *T { return &m.data[m.start+i*m.row+j*m.col] }

// A result is the matrix that a routine updates.
type result[T scalar] struct {
	strided[T]
	triangle blas.Uplo // the stored one of a symmetric or Hermitian matrix, or 0
	packed   bool      // then row is the order
}

func inTriangle[T scalar](ul blas.Uplo, c []T, ldc int) result[T] {
	return result[T]{op(blas.NoTrans, c, ldc), ul, false}
}

func inPacked[T scalar](ul blas.Uplo, c []T, n int) result[T] {
	return result[T]{op(blas.NoTrans, c, n), ul, true}
}

// at returns element (i, j), or its mirror image if that is the one stored.
func (c result[T]) at(i, j int) *T {
	if c.triangle == blas.Upper && i > j || c.triangle == blas.Lower && i < j {
		i, j = j, i
	}
	switch {
	case !c.packed:
		return c.strided.at(i, j)
	case c.triangle == blas.Upper:
		return &c.data[i*c.row-i*(i+1)/2+j]
	}
	return &c.data[i*(i+1)/2+j]
}

// restore adds the NaNs of alpha·X·Yᵀ that come from zeros in X. X is m×k and Y is n×k.
// It follows gonum's call, which has checked the arguments.
func restore[T scalar](alpha T, m, n, k int, x, y strided[T], c result[T]) {
	if alpha == 0 || m == 0 {
		return
	}
	zero := alpha * 0 // or NaN
	for l := range k {
		for j, at := 0, y.start+l*y.col; j < n; j, at = j+1, at+y.row {
			lost := y.data[at] * zero
			if lost == 0 {
				continue
			}
			for i := range m {
				// On a diagonal gonum has multiplied the same two elements, and a Hermitian one must stay real.
				if *x.at(i, l) == 0 && (i != j || c.triangle == 0 || zero != 0) {
					*c.at(i, j) += lost
				}
			}
		}
	}
}

func restoreSymmetric[T scalar](alpha T, n, k int, x strided[T], c result[T]) {
	restore(alpha, n, n, k, x, x, c)
}

func restoreRank2[T scalar](alpha T, n, k int, x, y strided[T], c result[T]) {
	restore(alpha, n, n, k, x, y, c)
	restore(alpha, n, n, k, y, x, c)
}

type gemmFunc[T float] func(tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)

// gonumGemm is gonum's Gemm, corrected.
func gonumGemm[T float](gemm gemmFunc[T], tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int) {
	if alpha == 0 { // gonum would read A and B
		gemm(tA, tB, m, n, k, 0, a, lda, b, ldb, 1, c, ldc) // only checks the arguments
		k = 0
	}
	gemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	if tA == blas.NoTrans && tB != blas.NoTrans { // dot products, which skip nothing
		return
	}
	y := op(tB, b, ldb)
	y.row, y.col = y.col, y.row
	restore(alpha, m, n, k, op(tA, a, lda), y, result[T]{strided: op(blas.NoTrans, c, ldc)})
}

// trimResult cuts Gemv's y to its length. With a transpose and a beta of 0, gonum clears all of the slice.
func trimResult[T float](tA blas.Transpose, n int, y []T, incY int) []T {
	if tA != blas.NoTrans && incY == 1 && 0 <= n && n < len(y) {
		return y[:n]
	}
	return y
}

// gonumGbmv only scales y if alpha is 0, where gonum's complex routine would read A and x.
func gonumGbmv[T scalar](
	gbmv func(blas.Transpose, int, int, int, int, T, []T, int, []T, int, T, []T, int), scal func(int, T, []T, int),
	tA blas.Transpose, m, n, kL, kU int, alpha T, a []T, lda int, x []T, incX int, beta T, y []T, incY int,
) {
	if alpha != 0 || beta == 1 || min(m, n) <= 0 {
		gbmv(tA, m, n, kL, kU, alpha, a, lda, x, incX, beta, y, incY)
		return
	}
	gbmv(tA, m, n, kL, kU, 0, a, lda, x, incX, 1, y, incY) // only checks the arguments
	if tA != blas.NoTrans {
		m = n
	}
	scal(m, beta, y, numeric.Abs(incY))
}

type gerFunc[T float] func(m, n int, alpha T, x []T, incX int, y []T, incY int, a []T, lda int)

// gonumGer avoids negative increments, with which gonum's amd64 assembly reads outside the vectors.
func gonumGer[T float](ger gerFunc[T], m, n int, alpha T, x []T, incX int, y []T, incY int, a []T, lda int) {
	if (incX < 0 || incY < 0) && m > 0 && n > 0 && alpha != 0 {
		ger(m, n, 0, x, incX, y, incY, a, lda) // only checks the arguments
		x, incX, y, incY = dense(m, x, incX), 1, dense(n, y, incY), 1
	}
	ger(m, n, alpha, x, incX, y, incY, a, lda)
}

func dense[T scalar](n int, x []T, inc int) []T {
	from, to := vector(n, x, inc), make([]T, n)
	for i := range to {
		to[i] = *from.at(i, 0)
	}
	return to
}

// A trmvFunc is Trmv or Trsv. Unlike gonum's Trmm and Trsm, they skip no zero and take no reciprocal.
type trmvFunc[T scalar] func(ul blas.Uplo, tA blas.Transpose, d blas.Diag, n int, a []T, lda int, x []T, incX int)

// applyByVectors is Trmm or Trsm, a column or row of B at a time. It takes only the calls that gonum would get wrong,
// and reports whether it took this one.
func applyByVectors[T scalar](
	do action, apply trmvFunc[T], s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha T, a []T, lda int, b []T, ldb int,
) bool {
	args := arguments[T]{declined: alpha == 0 || min(m, n) <= 0}
	left, upper, unit := is(&args, s, blas.Left, blas.Right), is(&args, ul, blas.Upper, blas.Lower), is(&args, d, blas.Unit, blas.NonUnit)
	order := n
	if left {
		order = m
	}
	args.matrix(tA, order, order, a, lda)
	args.matrix(blas.NoTrans, m, n, b, ldb)
	if args.declined || isFinite(alpha) && allFinite(m, n, b, ldb) && isOrdinary(do, upper, unit, order, a, lda) {
		return false
	}
	// A row x becomes x·op(A), which is op(A)ᵀ·x. The transpose of Aᴴ is conj(A), and conj(A)·x is conj(A·conj(x)).
	transposed := blas.NoTrans
	if tA == blas.NoTrans {
		transposed = blas.Trans
	}
	for i := range m {
		row := b[i*ldb:][:n]
		for j := range row {
			if alpha != 1 { // a complex infinity times 1 has a NaN
				row[j] *= alpha
			}
		}
		if !left {
			conjugateIf(tA == blas.ConjTrans, row)
			apply(ul, transposed, d, n, a, lda, row, 1)
			conjugateIf(tA == blas.ConjTrans, row)
		}
	}
	for j := 0; left && j < n; j++ {
		apply(ul, tA, d, m, a, lda, b[j:], ldb)
	}
	return true
}

func allFinite[T scalar](rows, cols int, a []T, lda int) bool {
	for i := range rows {
		for _, x := range a[i*lda:][:cols] {
			if !isFinite(x) {
				return false
			}
		}
	}
	return true
}

// isOrdinary reports whether a triangle is finite and, to solve with it, has a diagonal whose reciprocals are normal numbers.
func isOrdinary[T scalar](do action, upper, unit bool, order int, a []T, lda int) bool {
	for i := range order {
		row := a[i*lda:][:order]
		others := row[:i]
		if upper {
			others = row[i+1:]
		}
		if !allFinite(1, len(others), others, 0) || !unit && (!isFinite(4*row[i]) || do == solving && !isFinite(1/row[i])) {
			return false
		}
	}
	return true
}

func conjugateIf[T scalar](wanted bool, x []T) {
	for i := 0; wanted && i < len(x); i++ {
		switch z := any(&x[i]).(type) {
		case *complex64:
			*z = complex(real(*z), -imag(*z))
		case *complex128:
			*z = cmplx.Conj(*z)
		}
	}
}
