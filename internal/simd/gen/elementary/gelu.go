package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// GELU returns x * Φ(x), as max(x, 0) - |x| Φ(-|x|). Intel's cores take a slow path for a subnormal result,
// so the far tail is added to the least normal float, whose bit is then taken away.
func GELU(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	size := p.tailSize(x)
	a := f.MulAdd(size, p.number(0), p.atMostByBits(size, p.pick(14.5, 38.7))) // NaN for -Inf
	least := p.Bits(p.typ, 1<<p.mantissaBits)
	lift := f.Select(f.Less(p.number(p.subnormalTail()), a), least, p.number(0))
	y := p.lessTail(f.Or(p.rectified(x), lift), a)
	return f.Sub(y.As(p.typ.Uint()), lift.As(p.typ.Uint())).As(p.typ)
}

// NearGELU is a cheaper GELU, with the same results, where FarGELU is false.
func NearGELU(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	if f.Tier() == vec.AVX512 {
		return p.lessTail(p.rectified(x), f.MinAbs(x, p.number(p.subnormalTail())))
	}
	return p.lessTail(p.rectified(x), p.tailSize(x))
}

// FarGELU is true where one of xs is so negative that GELU is subnormal or zero. It may be true for NaN.
func FarGELU(f *vec.Func, xs []vec.Vec) vec.Mask {
	p := precisionOf(f, xs[0])
	edge := p.number(-p.subnormalTail())
	if f.Tier() == vec.AVX512 { // the most negative has the greatest bits
		greatest := xs[0].As(p.typ.Uint())
		for _, x := range xs[1:] {
			greatest = f.Max(greatest, x.As(p.typ.Uint()))
		}
		return f.Less(edge.As(p.typ.Uint()), greatest)
	}
	far := f.Less(xs[0], edge)
	for _, x := range xs[1:] {
		far = f.Either(far, f.Less(x, edge))
	}
	return far
}

// subnormalTail returns an a just past that at which a Φ(-a) stops being normal.
func (p precision) subnormalTail() float64 { return p.pick(13.147, 37.617) }

// tailSize returns |x|, limiting a positive x to where the tail is lost in rounding.
func (p precision) tailSize(x vec.Vec) vec.Vec { return p.Abs(p.atMostByBits(x, 10)) }

func (p precision) rectified(x vec.Vec) vec.Vec { return p.AtLeast(x, p.number(math.Copysign(0, -1))) }

// lessTail returns y - a Φ(-a). It takes 2^(-a²/period) for the bell curve. The period is 2 ln 2 to so few bits that
// its multiples are exact, and the fit makes up for the difference.
func (p precision) lessTail(y, a vec.Vec) vec.Vec {
	period := p.pick(bellPeriodF32, bellPeriodF64)
	shifter, product, lost := p.shifterFor(period)
	sum := p.MulAdd(p.Mul(a, a), p.number(-1/period), p.number(shifter))
	r := p.MulAdd(a, a, p.MulAdd(sum, p.number(period), p.number(-product)))
	series, exponent := p.expSeries(r, 1, -math.Ln2/period), p.Shl(sum.As(p.typ.Uint()), p.mantissaBits)
	bell := p.Add(series.As(exponent.Type()), exponent).As(p.typ)
	return p.NegMulAdd(p.Mul(a, bell), p.evaluate(normalTailFit, a, p.unboost()*math.Exp2(lost/period)), y)
}

// shifterFor returns a number that rounds what is added to it, and whose low bits hold the boost.
// Of those it picks the one whose product with period loses least in rounding.
func (p precision) shifterFor(period float64) (shifter, product, lost float64) {
	lost = math.Inf(1)
	for i := range 1024 {
		s := math.Ldexp(1.5, p.mantissaBits) + float64(p.boost()+(i-512)*4*(p.bias+1))
		rounded := p.pick(float64(float32(s*period)), s*period)
		if e := math.FMA(s, period, -rounded); math.Abs(e) < math.Abs(lost) {
			shifter, product, lost = s, rounded, e
		}
	}
	return shifter, product, lost
}
