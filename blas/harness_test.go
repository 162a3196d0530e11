package blas

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/guard"
)

type library interface {
	blas.Float32
	blas.Float64
}

// routines holds a library's methods for one precision.
type routines[T float] struct {
	gemm       func(tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)
	gemv       func(tA blas.Transpose, m, n int, alpha T, a []T, lda int, x []T, incX int, beta T, y []T, incY int)
	syrk       func(ul blas.Uplo, tA blas.Transpose, n, k int, alpha T, a []T, lda int, beta T, c []T, ldc int)
	trmm, trsm func(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha T, a []T, lda int, b []T, ldb int)
}

func singles(l library) routines[float32] {
	return routines[float32]{l.Sgemm, l.Sgemv, l.Ssyrk, l.Strmm, l.Strsm}
}

func doubles(l library) routines[float64] {
	return routines[float64]{l.Dgemm, l.Dgemv, l.Dsyrk, l.Dtrmm, l.Dtrsm}
}

func eachTier(t *testing.T, test func(t *testing.T)) {
	defer func(before isa.Tier) { tier = before }(tier)
	for _, tier = range isa.Usable() {
		t.Run(tier.String(), test)
	}
}

// An operand is a stored matrix, or a vector as one column. Its gaps, and whatever must not be read, are NaN.
type operand struct {
	data []float64
	ld   int
}

// A call holds the arguments of any routine. The last operand is the result.
type call struct {
	routine     string
	tA, tB      blas.Transpose
	side        blas.Side
	uplo        blas.Uplo
	diag        blas.Diag
	m, n, k     int
	alpha, beta float64
	operands    []operand
}

var routineNames = []string{"gemm", "gemv", "syrk", "trmm", "trsm"}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// newCall returns a valid call with random options. Its numbers are exact in float32.
func newCall(random *rand.Rand, routine string, m, n, k int) *call {
	transposes := []blas.Transpose{blas.NoTrans, blas.NoTrans, blas.Trans, blas.ConjTrans}
	c := &call{
		routine: routine, tA: pick(random, transposes...), tB: pick(random, transposes...),
		side: pick(random, blas.Left, blas.Right), uplo: pick(random, blas.Upper, blas.Lower), diag: pick(random, blas.Unit, blas.NonUnit),
		m: m, n: n, k: k, alpha: pick(random, 1, 1, -1, 0.75, -2.5, 3, 0), beta: pick(random, 0, 1, -0.5),
	}
	normal := func(_, _ int) float64 { return random.NormFloat64() }
	matrix := func(t blas.Transpose, rows, cols int, value func(i, j int) float64) {
		if t != blas.NoTrans {
			rows, cols = cols, rows
		}
		o := operand{ld: cols + pick(random, 0, 0, 1, 5)}
		o.data = make([]float64, (rows-1)*o.ld+cols)
		for at := range o.data {
			if o.data[at] = math.NaN(); at%o.ld < cols {
				o.data[at] = float64(float32(value(at/o.ld, at%o.ld)))
			}
		}
		c.operands = append(c.operands, o)
	}
	vector := func(n int, value func(i, j int) float64) {
		matrix(blas.NoTrans, n, 1, value)
		c.operands[len(c.operands)-1].ld *= pick(random, 1, 1, -1)
	}
	scaledByBeta := func(i, j int) float64 {
		if c.beta == 0 {
			return math.NaN()
		}
		return normal(i, j)
	}
	switch routine {
	case "gemm":
		matrix(c.tA, m, k, normal)
		matrix(c.tB, k, n, normal)
		matrix(blas.NoTrans, m, n, scaledByBeta)
	case "gemv":
		if matrix(blas.NoTrans, m, n, normal); c.tA != blas.NoTrans {
			m, n = n, m
		}
		vector(n, normal)
		vector(m, scaledByBeta)
	case "syrk":
		matrix(c.tA, n, k, normal)
		matrix(blas.NoTrans, n, n, func(i, j int) float64 {
			if c.inTriangle(i, j) {
				return scaledByBeta(i, j)
			}
			return 7 // a NaN would hide an update
		})
	default:
		order := map[blas.Side]int{blas.Left: m, blas.Right: n}[c.side]
		matrix(blas.NoTrans, order, order, func(i, j int) float64 {
			switch {
			case !c.inTriangle(i, j) || i == j && c.diag == blas.Unit:
				return math.NaN()
			case i == j:
				return pick(random, 1.0, -1) * (1 + random.Float64())
			}
			return normal(i, j) / float64(order) // well conditioned
		})
		matrix(blas.NoTrans, m, n, normal)
	}
	return c
}

func (c *call) inTriangle(i, j int) bool { return i == j || (i < j) == (c.uplo == blas.Upper) }

// perform makes the call on copies of its operands that end at guard pages. It returns them, and any panic.
func perform[T float](t *testing.T, c *call, r routines[T]) (after [][]float64, panicked any) {
	var x [3][]T
	var ld [3]int
	for i, o := range c.operands {
		memory, free, err := guard.Map((len(o.data) + 1) * 8)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = free() }()
		all := unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), len(memory)/int(unsafe.Sizeof(T(0))))
		x[i], ld[i] = all[len(all)-len(o.data):], o.ld
		convert(x[i], o.data)
	}
	defer func() {
		panicked = recover()
		for i := range c.operands {
			after = append(after, convert(make([]float64, len(x[i])), x[i]))
		}
	}()
	switch alpha, beta := T(c.alpha), T(c.beta); c.routine {
	case "gemm":
		r.gemm(c.tA, c.tB, c.m, c.n, c.k, alpha, x[0], ld[0], x[1], ld[1], beta, x[2], ld[2])
	case "gemv":
		r.gemv(c.tA, c.m, c.n, alpha, x[0], ld[0], x[1], ld[1], beta, x[2], ld[2])
	case "syrk":
		r.syrk(c.uplo, c.tA, c.n, c.k, alpha, x[0], ld[0], beta, x[1], ld[1])
	case "trmm":
		r.trmm(c.side, c.uplo, c.tA, c.diag, c.m, c.n, alpha, x[0], ld[0], x[1], ld[1])
	case "trsm":
		r.trsm(c.side, c.uplo, c.tA, c.diag, c.m, c.n, alpha, x[0], ld[0], x[1], ld[1])
	}
	return nil, nil
}

func convert[To, From float](to []To, from []From) []To {
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}

// checkAgainstGonum compares both precisions with gonum's float64, in every element of every operand and in panics.
func checkAgainstGonum(t *testing.T, c *call) (panicked any) {
	t.Helper()
	want, wantPanic := perform(t, c, doubles(gonum.Implementation{}))
	compare := func(precision string, epsilon float64, got [][]float64, gotPanic any) {
		t.Helper()
		options := *c
		options.operands = nil
		if gotPanic != wantPanic {
			t.Fatalf("%s %+v: panic is %v, want %v", precision, options, gotPanic, wantPanic)
		}
		tolerance := 32 * epsilon * float64(max(c.m, c.n, c.k, 4))
		if i, at := difference(got, want, tolerance); i >= 0 {
			t.Fatalf("%s %+v: element %d of operand %d (stride %d) is %v, want %v", precision, options, at, i, c.operands[i].ld, got[i][at], want[i][at])
		}
	}
	got, gotPanic := perform(t, c, doubles(Implementation{}))
	compare("float64", 0x1p-53, got, gotPanic)
	got, gotPanic = perform(t, c, singles(Implementation{}))
	compare("float32", 0x1p-24, got, gotPanic)
	return wantPanic
}

// difference returns the first place where two lists of operands differ, or -1.
func difference(got, want [][]float64, tolerance float64) (operand, at int) {
	for i := range want {
		for at, w := range want[i] {
			if g := got[i][at]; math.IsNaN(g) != math.IsNaN(w) || math.Abs(g-w) > tolerance*max(1, math.Abs(w)/8) {
				return i, at
			}
		}
	}
	return -1, -1
}
