package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// Sin returns the sine of x, which must fill its register. For an F64 beyond ±2³⁰ the result is unspecified.
func Sin(f *vec.Func, x vec.Vec) vec.Vec {
	return f.Xor(precisionOf(f, x).sine(f.Abs(x), 0), f.SignBit(x))
}

// Cos is as Sin for the cosine.
func Cos(f *vec.Func, x vec.Vec) vec.Vec { return precisionOf(f, x).sine(f.Abs(x), 0.5) }

// SmallSin is a shorter Sin for an x within a few turns of zero.
func SmallSin(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	return p.sineSeries(p.reduceSmall(x, 0))
}

// SmallCos is to Cos what SmallSin is to Sin.
func SmallCos(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	return p.sineSeries(p.reduceSmall(x, 0.5))
}

// sine returns sin(a + phase*π) for a ≥ 0.
func (p precision) sine(a vec.Vec, phase float64) vec.Vec {
	r := p.Var(p.reduceSmall(a, phase))
	if p.typ == vec.F64 {
		return p.sineSeries(r)
	}
	large := p.Less(p.number(1<<17), a)
	p.If(large.Any(), func() {
		exact := inDoubles(p.Func, func(wide precision, v []vec.Vec) vec.Vec { return wide.reduceLarge(v[0], phase) }, a)
		p.Set(r, p.Select(large, exact, r))
	})
	return p.sineSeries(r)
}

func (p precision) sineSeries(r vec.Vec) vec.Vec {
	return p.AtMost(p.AtLeast(p.oddSeries(sinFit, r), p.number(-1)), p.number(1))
}

// oddSeries returns r + r³ times the fitted function of r².
func (p precision) oddSeries(function fit, r vec.Vec) vec.Vec {
	s := p.Mul(r, r)
	return p.MulAdd(p.Mul(r, s), p.evaluate(function, s, 1), r)
}

// Tan returns the tangent of x, which must fill its register. For an F64 beyond ±2³⁰ the result is unspecified.
func Tan(f *vec.Func, x vec.Vec) vec.Vec {
	p, a := precisionOf(f, x), f.Abs(x)
	quarters, bits := p.nearest(a, 2/math.Pi, 0)
	odd := f.Less(p.Shl(bits, 8*p.typ.Size()-1).As(p.typ.Int()), f.Zero(p.typ.Int()))
	y := f.Var(p.tangent(p.lessMultipleOfPi(a, quarters, 0.5), odd))
	if p.typ == vec.F32 {
		large := f.Less(p.number(1<<16), a)
		f.If(large.Any(), func() {
			f.Set(y, f.Select(large, inDoubles(f, func(wide precision, v []vec.Vec) vec.Vec {
				quarters := f.Mul(wide.turnsOf(v[0], 0), wide.number(4))
				whole := f.Round(quarters) // from -2 to 2
				return wide.tangent(f.Mul(f.Sub(quarters, whole), wide.number(math.Pi/2)), f.Equal(f.Abs(whole), wide.number(1)))
			}, a), y))
		})
	}
	return f.Xor(y, f.SignBit(x))
}

// tangent returns tan(r), or in the odd lanes tan(r + π/2), for r within about π/4 of zero.
func (p precision) tangent(r vec.Vec, odd vec.Mask) vec.Vec {
	y := p.oddSeries(tanFit, r)
	return p.Select(odd, p.Div(p.number(-1), y), y)
}

// reduceSmall returns the angle within about π/2 of zero whose sine is that of a + phase*π.
func (p precision) reduceSmall(a vec.Vec, phase float64) vec.Vec {
	shifted := a
	if phase != 0 {
		shifted = p.Add(a, p.number(phase*math.Pi))
	}
	n, bits := p.nearest(shifted, 1/math.Pi, 0)
	if phase != 0 {
		n = p.Sub(n, p.number(phase))
	}
	return p.Xor(p.lessMultipleOfPi(a, n, 1), p.Shl(bits, 8*p.typ.Size()-1).As(p.typ))
}

// lessMultipleOfPi returns a - n*part*π, where part is a power of two.
func (p precision) lessMultipleOfPi(a, n vec.Vec, part float64) vec.Vec {
	const ( // the first two terms of π as a sum of floats
		single1, single2 = 0x1.921fb6p1, -0x1.777a5cp-24
		double1, double2 = 0x1.921fb54442d18p1, 0x1.1a62633145c07p-53
	)
	for _, term := range []float64{
		p.pick(single1, double1), p.pick(single2, double2), p.pick(math.Pi-single1-single2, math.Pi-double1-double2),
	} {
		a = p.NegMulAdd(n, p.number(part*term), a)
	}
	return a
}

// turnsOf returns a + phase*π in turns, for any F32 held as an F64. It drops whole turns as they appear.
func (p precision) turnsOf(a vec.Vec, phase float64) vec.Vec {
	fraction := func(v vec.Vec) vec.Vec { return p.Sub(v, p.Round(v)) }
	turns := p.number(phase / 2)
	for _, piece := range turnPieces {
		turns = fraction(p.Add(turns, fraction(p.Mul(a, p.number(piece)))))
	}
	return turns
}

// reduceLarge is reduceSmall for any F32, held as an F64.
func (p precision) reduceLarge(a vec.Vec, phase float64) vec.Vec {
	turns := p.turnsOf(a, phase)
	halves := p.Add(turns, turns)
	whole := p.Round(halves) // -1, 0 or 1; an odd number of half turns negates the sine
	return p.Mul(p.Sub(halves, whole), p.MulAdd(p.Abs(whole), p.number(-2*math.Pi), p.number(math.Pi)))
}
