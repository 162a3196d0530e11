package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// Tanh returns the hyperbolic tangent of x, as E/(E+1) for E = expm1(2|x|)/2.
func Tanh(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	a := f.AtMost(f.Abs(x), p.number(p.pick(10, 20)))
	n, bits := p.nearest(a, 2*math.Log2E, p.bias)
	r := f.NegMulAdd(n, p.number(math.Ln2/2), a)
	scale := p.power(bits)
	small := f.MulAdd(f.Mul(r, r), p.evaluate(expm1Fit, r, 1), r)
	e := f.MulAdd(scale, small, f.MulAdd(scale, p.number(0.5), p.number(-0.5)))
	return f.Or(f.Div(e, f.Add(e, p.number(1))), f.SignBit(x))
}

// Erf returns the error function of x.
func Erf(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	a, one := f.Abs(x), p.number(1)
	y := f.AtMost(f.Mul(a, p.evaluate(erfFit, f.Mul(a, a), 1)), one)
	return f.Or(f.Select(f.Less(p.number(p.pick(3.92, 5.92)), a), one, y), f.SignBit(x))
}

// Sigmoid returns 1 / (1 + e^-x).
func Sigmoid(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	e, one := ExpNonPositive(f, p.negativeAbs(x)), p.number(1)
	return f.Div(f.Select(p.negative(x), e, one), f.Add(e, one))
}

// SiLU returns x * Sigmoid(x).
func SiLU(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	return p.gate(x, p.vanishing(), p.boostedExp(p.negativeAbs(x), 1))
}

// GELUTanh returns x/2 * (1 + tanh(√(2/π) (x + 0.044715 x³))), as x * Sigmoid(rate * x (x² + k)).
func GELUTanh(f *vec.Func, x vec.Vec) vec.Vec {
	const (
		cubic = 0.044715
		rate  = 2 * math.Sqrt2 / math.SqrtPi * cubic
		k     = 1 / cubic
		kHigh = 0x16.5d26p0 // k to so few bits that kHigh - sum is exact
	)
	p := precisionOf(f, x)
	limit := p.pick(11, 22)
	a := p.atMostByBits(f.Abs(x), limit)
	leading := p.number(kHigh)
	sum := f.MulAdd(a, a, leading)
	lost := f.Add(f.MulAdd(a, a, f.Sub(leading, sum)), p.number(k-kHigh))
	return p.gate(x, -limit, p.decay(rate, rate-0x1.2444f2a4d8b4bp-4, a, sum, lost))
}

// gate returns x * Sigmoid(z), given e^-|z| * 2^boost, for a z with the sign of x. Below lowest, that is zero.
func (p precision) gate(x vec.Vec, lowest float64, boosted vec.Vec) vec.Vec {
	unboost := p.number(p.unboost())
	damped := p.Mul(p.Mul(x, p.Select(p.Less(p.number(lowest), x), boosted, p.number(0))), unboost)
	return p.Div(p.Select(p.negative(x), damped, x), p.MulAdd(boosted, unboost, p.number(1)))
}

func (p precision) negativeAbs(x vec.Vec) vec.Vec { return p.Or(x, p.number(math.Copysign(0, -1))) }

// atMostByBits returns min(x, limit), and limit for a positive NaN. Comparing the bits leaves the float units free.
func (p precision) atMostByBits(x vec.Vec, limit float64) vec.Vec {
	return p.AtMost(x.As(p.typ.Int()), p.number(limit).As(p.typ.Int())).As(p.typ)
}
