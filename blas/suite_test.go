package blas

import (
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/testblas"
)

func TestGonumSuiteOnTenonsRoutines(t *testing.T) {
	suite := func(t *testing.T) {
		impl := bothPrecisions{t: t}
		testblas.TestDgemm(t, impl)
		testblas.DgemvTest(t, impl)
		testblas.DsyrkTest(t, impl)
		testblas.DtrmmTest(t, impl)
		testblas.DtrsmTest(t, impl)
	}
	t.Run("as shipped", suite)
	everySize(t)
	eachTier(t, suite)
}

func TestGonumSuiteOnInheritedRoutines(t *testing.T) {
	impl := Implementation{}
	testblas.DrotgTest(t, impl, false)
	testblas.DasumTest(t, impl)
	testblas.DaxpyTest(t, impl)
	testblas.DcopyTest(t, impl)
	testblas.DdotTest(t, impl)
	testblas.DgbmvTest(t, impl)
	testblas.DgerTest(t, impl)
	testblas.Dnrm2Test(t, impl)
	testblas.DrotTest(t, impl)
	testblas.DrotmTest(t, impl)
	testblas.DrotmgTest(t, impl)
	testblas.DsbmvTest(t, impl)
	testblas.DscalTest(t, impl)
	testblas.DspmvTest(t, impl)
	testblas.Dspr2Test(t, impl)
	testblas.DsprTest(t, impl)
	testblas.DswapTest(t, impl)
	testblas.DsymmTest(t, impl)
	testblas.DsymvTest(t, impl)
	testblas.Dsyr2Test(t, impl)
	testblas.Dsyr2kTest(t, impl)
	testblas.DsyrTest(t, impl)
	testblas.DtbmvTest(t, impl)
	testblas.DtbsvTest(t, impl)
	testblas.DtpmvTest(t, impl)
	testblas.DtpsvTest(t, impl)
	testblas.DtrmvTest(t, impl)
	testblas.DtrsvTest(t, impl)
	testblas.DtxmvTest(t, impl)
	testblas.DzasumTest(t, impl)
	testblas.Dznrm2Test(t, impl)
	testblas.IdamaxTest(t, impl)
	testblas.IzamaxTest(t, impl)
	testblas.ZaxpyTest(t, impl)
	testblas.ZcopyTest(t, impl)
	testblas.ZdotcTest(t, impl)
	testblas.ZdotuTest(t, impl)
	testblas.ZdscalTest(t, impl)
	testblas.ZgbmvTest(t, impl)
	testblas.ZgemmTest(t, impl)
	testblas.ZgemvTest(t, impl)
	testblas.ZgercTest(t, impl)
	testblas.ZgeruTest(t, impl)
	testblas.ZhbmvTest(t, impl)
	testblas.ZhemmTest(t, impl)
	testblas.ZhemvTest(t, impl)
	testblas.Zher2Test(t, impl)
	testblas.Zher2kTest(t, impl)
	testblas.ZherTest(t, impl)
	testblas.ZherkTest(t, impl)
	testblas.ZhpmvTest(t, impl)
	testblas.Zhpr2Test(t, impl)
	testblas.ZhprTest(t, impl)
	testblas.ZscalTest(t, impl)
	testblas.ZswapTest(t, impl)
	testblas.ZsymmTest(t, impl)
	testblas.Zsyr2kTest(t, impl)
	testblas.ZsyrkTest(t, impl)
	testblas.ZtbmvTest(t, impl)
	testblas.ZtbsvTest(t, impl)
	testblas.ZtpmvTest(t, impl)
	testblas.ZtpsvTest(t, impl)
	testblas.ZtrmmTest(t, impl)
	testblas.ZtrmvTest(t, impl)
	testblas.ZtrsmTest(t, impl)
	testblas.ZtrsvTest(t, impl)
}

// bothPrecisions takes float32 through gonum's suite, which has only float64. It makes each call in both,
// and wants float32's result near float64's, which the suite then checks.
type bothPrecisions struct {
	Implementation
	t *testing.T
}

func narrowed(x []float64) []float32 { return convert(make([]float32, len(x)), x) }

func (p bothPrecisions) compare(routine string, single []float32, double []float64) {
	got := convert(make([]float64, len(single)), single)
	if _, at := difference([][]float64{got}, [][]float64{double}, 1e-5); at >= 0 {
		p.t.Errorf("%s: element %d is %v, want %v", routine, at, got[at], double[at])
	}
}

func (p bothPrecisions) Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	single := narrowed(c)
	p.Sgemm(tA, tB, m, n, k, float32(alpha), narrowed(a), lda, narrowed(b), ldb, float32(beta), single, ldc)
	p.Implementation.Dgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	p.compare("Sgemm", single, c)
}

func (p bothPrecisions) Dgemv(tA blas.Transpose, m, n int, alpha float64, a []float64, lda int, x []float64, incX int, beta float64, y []float64, incY int) {
	single := narrowed(y)
	p.Sgemv(tA, m, n, float32(alpha), narrowed(a), lda, narrowed(x), incX, float32(beta), single, incY)
	p.Implementation.Dgemv(tA, m, n, alpha, a, lda, x, incX, beta, y, incY)
	p.compare("Sgemv", single, y)
}

func (p bothPrecisions) Dsyrk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int) {
	single := narrowed(c)
	p.Ssyrk(ul, tA, n, k, float32(alpha), narrowed(a), lda, float32(beta), single, ldc)
	p.Implementation.Dsyrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
	p.compare("Ssyrk", single, c)
}

func (p bothPrecisions) Dtrmm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	single := narrowed(b)
	p.Strmm(s, ul, tA, d, m, n, float32(alpha), narrowed(a), lda, single, ldb)
	p.Implementation.Dtrmm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	p.compare("Strmm", single, b)
}

func (p bothPrecisions) Dtrsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	single := narrowed(b)
	p.Strsm(s, ul, tA, d, m, n, float32(alpha), narrowed(a), lda, single, ldb)
	p.Implementation.Dtrsm(s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
	p.compare("Strsm", single, b)
}
