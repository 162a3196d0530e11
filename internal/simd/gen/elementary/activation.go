package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// Tanh returns the hyperbolic tangent of x, as E/(E+1) for E = expm1(2|x|)/2.
func Tanh(f *vec.Func, x vec.Vec) vec.Vec {
	ft := formats[vec.F32]
	a := f.AtMost(f.Abs(x), single(f, 10))
	n, bits := ft.nearest(f, a, 2*math.Log2E, ft.bias)
	r := f.NegMulAdd(n, single(f, math.Ln2/2), a)
	scale := ft.power(f, bits)
	small := f.MulAdd(f.Mul(r, r), polynomial(f, r, expm1Polynomial), r)
	e := f.MulAdd(scale, small, f.MulAdd(scale, single(f, 0.5), single(f, -0.5)))
	return f.Or(f.Div(e, f.Add(e, single(f, 1))), f.SignBit(x))
}

// Erf returns the error function of x.
func Erf(f *vec.Func, x vec.Vec) vec.Vec {
	a, one := f.Abs(x), single(f, 1)
	y := f.AtMost(f.Mul(a, erfRatio.at(f, f.Mul(a, a), 1)), one)
	return f.Or(f.Select(f.Less(single(f, 3.92), a), one, y), f.SignBit(x))
}

// Sigmoid returns 1 / (1 + e^-x).
func Sigmoid(f *vec.Func, x vec.Vec) vec.Vec {
	e, one := ExpNonPositive(f, negativeAbs(f, x)), single(f, 1)
	return f.Div(f.Select(f.Less(x, f.Zero(vec.F32)), e, one), f.Add(e, one))
}

// SiLU returns x * Sigmoid(x).
func SiLU(f *vec.Func, x vec.Vec) vec.Vec {
	return gate(f, x, formats[vec.F32].lowest, scaledExp(f, negativeAbs(f, x), 1))
}

// GELU returns x * Φ(x), as max(x, 0) - |x| Φ(-|x|).
func GELU(f *vec.Func, x vec.Vec) vec.Vec {
	a := f.AtMost(f.Abs(x), single(f, 14.5))
	tail := f.Mul(a, decay(f, 0.5, a, a))
	positive := f.Mul(x, f.Select(f.Less(f.Zero(vec.F32), x), single(f, 1), f.Zero(vec.F32)))
	return f.NegMulAdd(tail, normalTailRatio.at(f, a, unboost), positive)
}

// GELUTanh returns x/2 * (1 + tanh(√(2/π) (x + 0.044715 x³))), as x * Sigmoid(rate * x (x² + k)).
func GELUTanh(f *vec.Func, x vec.Vec) vec.Vec {
	const (
		cubic = 0.044715
		rate  = 2 * math.Sqrt2 / math.SqrtPi * cubic
		k     = 1 / cubic
		limit = 11
	)
	kHigh := math.Round(k*0x1p16) * 0x1p-16 // so that kHigh - sum is exact
	a := f.AtMost(f.Abs(x), single(f, limit))
	sum := f.MulAdd(a, a, single(f, kHigh))
	lost := f.Add(f.MulAdd(a, a, f.Sub(single(f, kHigh), sum)), single(f, k-kHigh))
	return gate(f, x, -limit, decay(f, rate, a, sum, lost))
}

// gate returns x * Sigmoid(z), given e^-|z| * 2^boost, for a z with the sign of x. Below lowest, that is zero.
func gate(f *vec.Func, x vec.Vec, lowest float64, boosted vec.Vec) vec.Vec {
	damped := f.Mul(f.Mul(x, f.Select(f.Less(single(f, lowest), x), boosted, f.Zero(vec.F32))), single(f, unboost))
	return f.Div(f.Select(f.Less(x, f.Zero(vec.F32)), damped, x), f.MulAdd(boosted, single(f, unboost), single(f, 1)))
}

func negativeAbs(f *vec.Func, x vec.Vec) vec.Vec { return f.Or(x, single(f, math.Copysign(0, -1))) }
