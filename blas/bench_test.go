package blas

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/mat"
)

// sideBySide times a call with gonum's default and with Tenon.
func sideBySide(b *testing.B, name string, call func(library)) {
	for i, impl := range []library{gonum.Implementation{}, Implementation{}} {
		b.Run(name+"/"+[]string{"gonum", "tenon"}[i], func(b *testing.B) {
			use(b, impl)
			call(impl)
			b.ResetTimer()
			for range b.N {
				call(impl)
			}
		})
	}
}

func use(t testing.TB, impl blas.Float64) {
	before := blas64.Implementation()
	blas64.Use(impl)
	t.Cleanup(func() { blas64.Use(before) })
}

func randomDense(rows, cols int) *mat.Dense {
	random, data := rand.New(rand.NewPCG(uint64(rows), uint64(cols))), make([]float64, rows*cols)
	for i := range data {
		data[i] = random.NormFloat64()
	}
	return mat.NewDense(rows, cols, data)
}

func BenchmarkMat(b *testing.B) {
	const n = 1024
	var (
		x, result = randomDense(n, n), mat.NewDense(n, n, nil)
		vector    = mat.NewVecDense(n, nil)
		positive  mat.SymDense
		lu        mat.LU
		cholesky  mat.Cholesky
	)
	positive.SymOuterK(1, randomDense(n, n+8))
	sideBySide(b, "Mul", func(library) { result.Mul(x, x) })
	sideBySide(b, "MulVec", func(library) { vector.MulVec(x, x.RowView(0)) })
	sideBySide(b, "LU", func(library) { lu.Factorize(x) })
	sideBySide(b, "Cholesky", func(library) { cholesky.Factorize(&positive) })
	sideBySide(b, "Solve", func(library) { _ = result.Solve(x, &positive) })
	sideBySide(b, "Inverse", func(library) { _ = result.Inverse(x) })
}

// BenchmarkSmall spans the sizes at which Tenon takes over from gonum.
func BenchmarkSmall(b *testing.B) {
	const most = 64
	x, y := randomDense(most, most).RawMatrix().Data, make([]float64, most*most)
	for _, n := range []int{2, 4, 6, 8, 12, 16, 24, 32, 48, most} {
		run := func(name string, call func(library)) { sideBySide(b, fmt.Sprint(name, "/", n), call) }
		run("Gemm", func(l library) { l.Dgemm(blas.NoTrans, blas.NoTrans, n, n, n, 1, x, n, x, n, 0, y, n) })
		run("Gemv", func(l library) { l.Dgemv(blas.NoTrans, n, n, 1, x, n, x, 1, 0, y, 1) })
		run("Syrk", func(l library) { l.Dsyrk(blas.Upper, blas.NoTrans, n, n, 1, x, n, 0, y, n) })
		run("Trsm", func(l library) {
			copy(y, x[:n*n])
			l.Dtrsm(blas.Left, blas.Lower, blas.NoTrans, blas.NonUnit, n, n, 1, x, n, y, n)
		})
	}
}
