package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// ln 2, rounded to each precision.
const ln2Single, ln2Double = 0x1.62e43p-1, 0x1.62e42fefa39efp-1

// Exp returns e^x.
func Exp(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	r, bits := p.reduce(p.clampExponent(x), 2*p.bias)
	return p.timesPower(p.expSeries(r, 1, 1), bits)
}

// Expm1 returns e^x - 1.
func Expm1(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	r, bits := p.reduce(p.AtMost(p.AtLeast(x, p.number(-40)), p.number(p.pick(89, 710))), p.bias-1)
	small := f.MulAdd(f.Mul(r, r), p.polynomial(r, stretch(expm1Fit[p.typ].numerator, 0.5, 0.5)), r)
	half := p.power(bits) // of 2^n, which may itself overflow
	y := f.MulAdd(half, small, f.Sub(half, p.number(0.5)))
	return f.Or(f.Select(f.Equal(half, p.number(0.5)), small, f.Add(y, y)), f.SignBit(x))
}

// clampExponent limits x to where e^x has just become 0 and Inf.
func (p precision) clampExponent(x vec.Vec) vec.Vec {
	return p.AtMost(p.AtLeast(x, p.number(p.vanishing())), p.number(p.pick(89, 710)))
}

// timesPower returns x * 2^n, given the bits of n + 2*bias. 2^n need not be a float, as it is applied in two halves.
func (p precision) timesPower(x, bits vec.Vec) vec.Vec {
	first := p.Shr(bits, 1)
	return p.Mul(p.Mul(x, p.power(first)), p.power(p.Sub(bits, first)))
}

// ExpNonPositive is a cheaper Exp, with the same results, for x ≤ 0 or NaN.
func ExpNonPositive(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	return p.boostedExp(x, p.unboost())
}

// ExpWeight is a cheaper ExpNonPositive, for the terms of a sum that holds a 1. Results below half the least normal
// float are 0, which spares what follows the slow path for subnormals, and the error grows slowly with -x.
func ExpWeight(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	x = p.AtLeast(x, p.number(-float64(p.bias)*math.Ln2))
	n, bits := p.nearest(x, math.Log2E, p.bias)
	return p.Mul(p.expSeries(p.NegMulAdd(n, p.number(math.Ln2), x), 1, 1), p.power(bits))
}

// ExpForBF16 is ExpWeight for F32 results that are then rounded to BF16. Its relative error is about 1e-4.
func ExpForBF16(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	x = p.AtLeast(x, p.number(-float64(p.bias)*math.Ln2))
	n, bits := p.nearest(x, math.Log2E, p.bias)
	const first, second, third = -0.6932829, 0.2422110, -0.0550089 // the minimax cubic of 2^-r that is 1 at 0, for |r| ≤ 1/2
	return p.Mul(p.polynomial(p.NegMulAdd(x, p.number(math.Log2E), n), []float64{1, first, second, third}), p.power(bits))
}

// vanishing returns an x at which even x * e^x rounds to zero.
func (p precision) vanishing() float64 { return p.pick(-110, -760) }

// A power 2^n is carried as 2^(n+boost), which is normal even where the final result is subnormal.
func (p precision) boost() int       { return int(p.pick(64, 256)) }
func (p precision) unboost() float64 { return math.Ldexp(1, -p.boost()) }

// reduce splits x into n ln 2 + r, and returns r and the bits of n + offset.
func (p precision) reduce(x vec.Vec, offset int) (r, bits vec.Vec) {
	n, bits := p.nearest(x, math.Log2E, offset)
	r = p.NegMulAdd(n, p.number(p.pick(ln2Single, ln2Double)), x)
	return p.NegMulAdd(n, p.number(p.pick(math.Ln2-ln2Single, math.Ln2-ln2Double)), r), bits
}

// expSeries returns scale * e^(rate * r), for an exponent within ln(2)/2 of zero.
func (p precision) expSeries(r vec.Vec, scale, rate float64) vec.Vec {
	return p.polynomial(r, stretch(append([]float64{1}, expFit[p.typ].numerator...), scale, rate))
}

// boostedExp returns e^x * 2^boost * scale, for x ≤ 0. scale is a power of two.
func (p precision) boostedExp(x vec.Vec, scale float64) vec.Vec {
	r, bits := p.reduce(p.AtLeast(x, p.number(p.vanishing())), p.bias+p.boost())
	return p.Mul(p.expSeries(r, scale, 1), p.power(bits))
}

// decay returns e^(-rate * a * b) * 2^boost, where b is the sum of its parts, largest first, and nothing is NaN.
// Rounding the product costs as many ulps as the exponent is large, so its error is carried along.
// rateLow is what rate lost in becoming a float64.
func (p precision) decay(rate, rateLow float64, a vec.Vec, b ...vec.Vec) vec.Vec {
	period := p.pick(float64(float32(math.Ln2/rate)), math.Ln2/rate)
	product := p.Mul(a, b[0])
	n, bits := p.nearest(product, -1/period, p.boost())
	r := p.Sub(p.MulAdd(n, p.number(period), product), p.NegMulAdd(a, b[0], product))
	for _, part := range b[1:] {
		r = p.MulAdd(a, part, r)
	}
	// What period lost in rounding is left out where it only adds up to a few ulps at the far end of the tail.
	lost := math.FMA(-period, rate, ln2Double) + (math.Ln2 - ln2Double) - period*rateLow
	if math.Abs(lost)*float64(p.bias) > math.Ldexp(3, -p.mantissaBits) {
		r = p.MulAdd(n, p.number(lost/rate), r)
	}
	return p.Add(p.expSeries(r, 1, -rate).As(bits.Type()), p.Shl(bits, p.mantissaBits)).As(p.typ)
}
