package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// A format is what the exponential needs to know of a float type.
type format struct {
	typ             vec.Type
	mantissaBits    int
	bias            int
	lowest, highest float64   // arguments beyond which exp is 0 and Inf
	ln2High, ln2Low float64   // their sum is ln 2
	series          []float64 // exp on [-ln2/2, ln2/2]
}

const (
	ln2Single = float64(float32(math.Ln2))
	ln2Double = 0x1.62e42fefa39efp-1
)

var formats = map[vec.Type]format{
	vec.F32: {vec.F32, 23, 127, -110, 89, ln2Single, math.Ln2 - ln2Single, append([]float64{1}, expPolynomial...)},
	vec.F64: {vec.F64, 52, 1023, -750, 710, ln2Double, math.Ln2 - ln2Double, expTaylor(13)},
}

func expTaylor(degree int) []float64 {
	series, factorial := []float64{1}, 1.0
	for k := 1; k <= degree; k++ {
		factorial *= float64(k)
		series = append(series, 1/factorial)
	}
	return series
}

// A power 2^n is carried as 2^(n+boost), which is normal even where the final result is subnormal.
const (
	boost   = 64
	unboost = 1.0 / (1 << boost)
)

// nearest returns the integer n nearest to x*scale, and a vector whose low bits hold n + offset.
func (ft format) nearest(f *vec.Func, x vec.Vec, scale float64, offset int) (n, bits vec.Vec) {
	shifter := f.Const(ft.typ, math.Ldexp(1.5, ft.mantissaBits)+float64(offset))
	sum := f.MulAdd(x, f.Const(ft.typ, scale), shifter)
	return f.Sub(sum, shifter), sum.As(ft.typ.Uint())
}

// power returns the float whose biased exponent is in the low bits of each lane.
func (ft format) power(f *vec.Func, bits vec.Vec) vec.Vec {
	return f.Shl(bits, ft.mantissaBits).As(ft.typ)
}

// reduce splits x into n ln 2 + r, and returns r and the bits of n + offset.
func (ft format) reduce(f *vec.Func, x vec.Vec, offset int) (r, bits vec.Vec) {
	n, bits := ft.nearest(f, x, math.Log2E, offset)
	r = f.NegMulAdd(n, f.Const(ft.typ, ft.ln2High), x)
	return f.NegMulAdd(n, f.Const(ft.typ, ft.ln2Low), r), bits
}

// Exp returns e^x.
func Exp(f *vec.Func, x vec.Vec) vec.Vec {
	ft := formats[x.Type()]
	x = f.AtMost(f.AtLeast(x, f.Const(ft.typ, ft.lowest)), f.Const(ft.typ, ft.highest))
	r, bits := ft.reduce(f, x, 2*ft.bias)
	// 2^n spans more than the normal numbers, so it is applied in two halves.
	first := f.Shr(bits, 1)
	second := f.Sub(bits, first)
	return f.Mul(f.Mul(polynomial(f, r, ft.series), ft.power(f, first)), ft.power(f, second))
}

// ExpNonPositive is a cheaper Exp, with the same results, for x ≤ 0 or NaN.
func ExpNonPositive(f *vec.Func, x vec.Vec) vec.Vec { return scaledExp(f, x, unboost) }

// scaledExp returns e^x * 2^boost * scale for x ≤ 0. scale is a power of two.
func scaledExp(f *vec.Func, x vec.Vec, scale float64) vec.Vec {
	ft := formats[x.Type()]
	r, bits := ft.reduce(f, f.AtLeast(x, f.Const(ft.typ, ft.lowest)), ft.bias+boost)
	return f.Mul(polynomial(f, r, stretch(ft.series, scale, 1)), ft.power(f, bits))
}

// decay returns e^(-rate * a * b) * 2^boost, where b is the sum of its parts, largest first.
// Rounding the product would cost as many ulps as the exponent is large, so it is only formed inside FMAs.
func decay(f *vec.Func, rate float64, a vec.Vec, b ...vec.Vec) vec.Vec {
	ft := formats[vec.F32]
	period := math.Ln2 / rate
	periodHigh := math.Float64frombits(math.Float64bits(period) &^ (1<<37 - 1)) // 16 bits, so n*periodHigh is exact
	n, bits := ft.nearest(f, f.Mul(a, b[0]), -1/period, ft.bias+boost)
	r := f.Mul(n, single(f, periodHigh))
	for _, part := range b {
		r = f.MulAdd(a, part, r)
	}
	r = f.MulAdd(n, single(f, period-periodHigh), r)
	return f.Mul(polynomial(f, r, stretch(ft.series, 1, -rate)), ft.power(f, bits))
}
