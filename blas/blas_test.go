package blas

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/mat"
)

// everySize has Tenon take even the calls that are too small to gain.
func everySize(t *testing.T) {
	anySize = true
	t.Cleanup(func() { anySize = false })
}

// The reciprocals of these diagonals overflow, or are subnormal.
func TestTrsmDividesByExtremeDiagonals(t *testing.T) {
	eachTier(t, func(t *testing.T) {
		for _, scale := range []float64{0x1p-1060, 0x1p1021} {
			solveScaled(t, doubles(Implementation{}), 3, scale)
			solveScaled(t, doubles(Implementation{}), blockOrder+9, scale)
		}
		for _, scale := range []float32{0x1p-140, 0x1p125} {
			solveScaled(t, singles(Implementation{}), 3, scale)
			solveScaled(t, singles(Implementation{}), blockOrder+9, scale)
		}
	})
}

// solveScaled solves 7·scale·I·X = 3.5·scale, from each side.
func solveScaled[T float](t *testing.T, r routines[T], n int, scale T) {
	a := make([]T, n*n)
	for i := range n {
		a[i*n+i] = 7 * scale
	}
	for _, side := range []blas.Side{blas.Left, blas.Right} {
		for _, uplo := range []blas.Uplo{blas.Upper, blas.Lower} {
			b := slices.Repeat([]T{3.5 * scale}, n*n)
			r.trsm(side, uplo, blas.NoTrans, blas.NonUnit, n, n, 1, a, n, b, n)
			if i := slices.IndexFunc(b, func(x T) bool { return x != 0.5 }); i >= 0 {
				t.Errorf("side %c, triangle %c, %T of %v: element %d is %v, want 0.5", side, uplo, scale, scale, i, b[i])
			}
		}
	}
}

func TestSmallSizes(t *testing.T) {
	everySize(t)
	checkSizes(t, 200, 1, 2, 3, 4, 5, 7, 8, 12, 13, 16, 17, 25, 33)
}

func TestLargeRaggedSizes(t *testing.T) {
	checkSizes(t, 45, 1, 3, 31, 63, 64, 65, 97, 128, 129, 193, 209, 263, 523)
}

func checkSizes(t *testing.T, calls int, sizes ...int) {
	if testing.Short() {
		calls /= 15
	}
	eachTier(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for _, routine := range routineNames {
			for range calls {
				c := newCall(random, routine, pick(random, sizes...), pick(random, sizes...), pick(random, sizes...))
				if panicked := checkAgainstGonum(t, c); panicked != nil {
					t.Fatalf("a valid %s panicked: %v", routine, panicked)
				}
			}
		}
	})
}

func TestBadArgumentsPanicAsInGonum(t *testing.T) {
	everySize(t)
	faults := []func(c *call, o *operand){
		func(c *call, _ *operand) { c.tA = 'x' },
		func(c *call, _ *operand) { c.tB = 0 },
		func(c *call, _ *operand) { c.side = 'x' },
		func(c *call, _ *operand) { c.uplo = 'A' },
		func(c *call, _ *operand) { c.diag = 'x' },
		func(c *call, _ *operand) { c.m = -1 },
		func(c *call, _ *operand) { c.n = -c.n },
		func(c *call, _ *operand) { c.k = -1 },
		func(c *call, _ *operand) { c.m, c.k = -c.m, -c.k },
		func(c *call, _ *operand) { c.n = 0 },
		func(c *call, _ *operand) { c.k = 0 },
		func(_ *call, o *operand) { o.ld = 0 },
		func(_ *call, o *operand) { o.ld-- },
		func(_ *call, o *operand) { o.ld++ },
		func(_ *call, o *operand) { o.ld = -o.ld },
		func(_ *call, o *operand) { o.data = o.data[:max(len(o.data)-1, 0)] },
		func(_ *call, o *operand) { o.data = nil },
	}
	random, messages := rand.New(rand.NewPCG(3, 4)), map[any]bool{}
	for _, routine := range routineNames {
		for _, fault := range faults {
			for i := range 6 {
				c := newCall(random, routine, 9, 11, 7)
				if fault(c, &c.operands[i%len(c.operands)]); i == 5 {
					pick(random, faults...)(c, &c.operands[0])
				}
				messages[checkAgainstGonum(t, c)] = true
			}
		}
	}
	if delete(messages, nil); len(messages) != 17 {
		t.Errorf("saw %d of the 17 panics: %v", len(messages), messages)
	}
}

func TestResultsDoNotDependOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	random := rand.New(rand.NewPCG(5, 6))
	for _, routine := range routineNames {
		c := newCall(random, routine, 211, 229, 140)
		c.alpha = 0.75
		runtime.GOMAXPROCS(1)
		want, _ := perform(t, c, doubles(Implementation{}))
		runtime.GOMAXPROCS(5)
		got, _ := perform(t, c, doubles(Implementation{}))
		if i, at := difference(got, want, 0); i >= 0 {
			t.Errorf("%s: element %d is %v on five threads and %v on one", routine, at, got[i][at], want[i][at])
		}
	}
}

// LAPACK passes parts of one array as several operands, and workspace that holds anything.
func TestFactorizations(t *testing.T) {
	const n = 203
	x, b := randomDense(n, n), randomDense(n, 70)
	var positive mat.SymDense
	positive.SymOuterK(1, randomDense(n, 2*n))
	use(t, Implementation{})
	var (
		lu       mat.LU
		qr       mat.QR
		cholesky mat.Cholesky
	)
	for name, c := range map[string]struct {
		a     mat.Matrix
		solve func(to *mat.Dense) error
	}{
		"LU":       {x, func(to *mat.Dense) error { lu.Factorize(x); return lu.SolveTo(to, false, b) }},
		"QR":       {x, func(to *mat.Dense) error { qr.Factorize(x); return qr.SolveTo(to, false, b) }},
		"Cholesky": {&positive, func(to *mat.Dense) error { cholesky.Factorize(&positive); return cholesky.SolveTo(to, b) }},
	} {
		var solution, product mat.Dense
		err := c.solve(&solution)
		if product.Mul(c.a, &solution); err != nil || !mat.EqualApprox(&product, b, 1e-9) {
			t.Errorf("%s does not solve the system; its error is %v", name, err)
		}
	}
}
