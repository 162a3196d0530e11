package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// Sin returns the sine of x, which must fill its register. An F64 beyond ±2³⁰ comes back unchanged, for scalar code.
func Sin(f *vec.Func, x vec.Vec) vec.Vec {
	return f.Xor(precisionOf(f, x).sine(f.Abs(x), 0), f.SignBit(x))
}

// Cos is as Sin for the cosine, but a large F64 loses its sign.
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
	large := p.Less(p.number(p.pick(1<<17, 1<<30)), a)
	if p.typ == vec.F64 {
		return p.Select(large, a, p.sineSeries(r))
	}
	p.If(large.Any(), func() {
		exact := inDoubles(p.Func, func(wide precision, v []vec.Vec) vec.Vec { return wide.reduceLarge(v[0], phase) }, a)
		p.Set(r, p.Select(large, exact, r))
	})
	return p.sineSeries(r)
}

func (p precision) sineSeries(r vec.Vec) vec.Vec {
	s := p.Mul(r, r)
	y := p.MulAdd(p.Mul(r, s), p.evaluate(sinFit, s, 1), r)
	return p.AtMost(p.AtLeast(y, p.number(-1)), p.number(1))
}

// reduceSmall returns the angle within about π/2 of zero whose sine is that of a + phase*π.
func (p precision) reduceSmall(a vec.Vec, phase float64) vec.Vec {
	const ( // the first two terms of π as a sum of floats
		single1, single2 = 0x1.921fb6p1, -0x1.777a5cp-24
		double1, double2 = 0x1.921fb54442d18p1, 0x1.1a62633145c07p-53
	)
	shifted := a
	if phase != 0 {
		shifted = p.Add(a, p.number(phase*math.Pi))
	}
	n, bits := p.nearest(shifted, 1/math.Pi, 0)
	if phase != 0 {
		n = p.Sub(n, p.number(phase))
	}
	for _, term := range []float64{
		p.pick(single1, double1), p.pick(single2, double2), p.pick(math.Pi-single1-single2, math.Pi-double1-double2),
	} {
		a = p.NegMulAdd(n, p.number(term), a)
	}
	return p.Xor(a, p.Shl(bits, 8*p.typ.Size()-1).As(p.typ))
}

// reduceLarge is reduceSmall for any F32, held as an F64. It counts in turns, dropping whole ones as they appear.
func (p precision) reduceLarge(a vec.Vec, phase float64) vec.Vec {
	fraction := func(v vec.Vec) vec.Vec { return p.Sub(v, p.Round(v)) }
	turns := p.number(phase / 2)
	for _, piece := range turnPieces {
		turns = fraction(p.Add(turns, fraction(p.Mul(a, p.number(piece)))))
	}
	halves := p.Add(turns, turns)
	whole := p.Round(halves) // -1, 0 or 1; an odd number of half turns negates the sine
	return p.Mul(p.Sub(halves, whole), p.MulAdd(p.Abs(whole), p.number(-2*math.Pi), p.number(math.Pi)))
}
