package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// Pow returns x^y, with C's special cases. x and y must fill their registers.
// The logarithm and its product with y have more bits than the result, so results that are floats come out exact.
func Pow(f *vec.Func, x, y vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	zero, one, infinity := p.number(0), p.number(1), p.number(math.Inf(1))
	m, e := p.split(f.Abs(x))
	var result vec.Vec
	if p.typ == vec.F64 {
		result = p.powInPairs(m, e, y)
	} else {
		result = inDoubles(f, func(wide precision, v []vec.Vec) vec.Vec {
			return wide.roughExp2(f.Mul(f.Add(wide.roughLog2(v[0]), v[1]), v[2]))
		}, m, e, y)
	}

	fractional := func(v vec.Vec) vec.Mask { return f.NotEqual(f.Round(v), v) }
	odd := f.Unless(fractional(f.Mul(y, p.number(0.5))), fractional(y))
	result = f.Or(result, f.Select(odd, f.SignBit(x), zero))
	negative := f.Both(p.negative(x), f.Less(f.Abs(x), infinity))
	result = f.Select(f.Both(negative, fractional(y)), p.notANumber(), result)
	unit := f.Either(f.Equal(x, one), f.Both(f.Equal(f.Abs(x), one), f.Equal(f.Abs(y), infinity)))
	return f.Select(f.Either(unit, f.Equal(y, zero)), one, result)
}

// atanhSeries returns the coefficients, in s², of scale * (s^first/first + … + s^last/last) / s^first.
func atanhSeries(scale float64, first, last int) (series []float64) {
	for k := first; k <= last; k += 2 {
		series = append(series, scale/float64(k))
	}
	return series
}

// roughLog2 takes F64s in [2/3, 4/3) and is good to 36 bits. It sums the series of 2 atanh((m-1)/(m+1)).
func (p precision) roughLog2(m vec.Vec) vec.Vec {
	s := p.Div(p.Sub(m, p.number(1)), p.Add(m, p.number(1)))
	return p.Mul(s, p.polynomial(p.Mul(s, s), atanhSeries(2*math.Log2E, 1, 13)))
}

// roughExp2 takes F64s, and is good to 31 bits within the range of F32.
func (p precision) roughExp2(z vec.Vec) vec.Vec {
	series := []float64{1}
	for k := range 8 {
		series = append(series, series[k]*math.Ln2/float64(k+1))
	}
	z = p.AtMost(p.AtLeast(z, p.number(-200)), p.number(200))
	n, bits := p.nearest(z, 1, p.bias)
	return p.Mul(p.polynomial(p.Sub(z, n), series), p.power(bits))
}

// A pair is the number high + low, where low is far the smaller.
type pair struct{ high, low vec.Vec }

// sum returns a + b exactly, given that a is 0 or the larger in magnitude.
func (p precision) sum(a, b vec.Vec) pair {
	high := p.Add(a, b)
	return pair{high, p.Add(p.Sub(a, high), b)}
}

// plus is sum for pairs.
func (p precision) plus(a, b pair) pair {
	s := p.sum(a.high, b.high)
	return pair{s.high, p.Add(s.low, p.Add(a.low, b.low))}
}

func (p precision) scaled(a pair, by vec.Vec) pair {
	high := p.Mul(a.high, by)
	return pair{high, p.MulAdd(a.low, by, p.MulAdd(a.high, by, p.Neg(high)))}
}

func (p precision) times(a, b pair) pair {
	product := p.scaled(a, b.high)
	return pair{product.high, p.MulAdd(a.high, b.low, product.low)}
}

// powInPairs returns (m * 2^e)^y for F64s.
func (p precision) powInPairs(m, e, y vec.Vec) vec.Vec {
	one := p.number(1)
	above, below := p.Sub(m, one), p.sum(one, m)
	s := pair{high: p.Div(above, below.high)}
	s.low = p.Div(p.NegMulAdd(s.high, below.low, p.NegMulAdd(s.high, below.high, above)), below.high)
	square := p.times(s, s)
	series := p.sum(p.number(2.0/3), p.Mul(square.high, p.polynomial(square.high, atanhSeries(2, 5, 27))))
	series.low = p.Add(series.low, p.number(0x1p-53/3)) // what 2/3 lost in rounding
	logM := p.plus(pair{p.Add(s.high, s.high), p.Add(s.low, s.low)}, p.times(p.times(s, square), series))
	z := p.scaled(p.plus(p.scaled(pair{p.number(ln2Double), p.number(math.Ln2 - ln2Double)}, e), logM), y)

	// Beyond the range of exp, the low part may be huge or NaN.
	low := p.Select(p.Less(p.Abs(z.high), p.number(-p.vanishing())), z.low, p.number(0))
	high := p.clampExponent(z.high)
	n, bits := p.nearest(high, math.Log2E, 2*p.bias)
	r := p.sum(p.NegMulAdd(n, p.number(ln2Double), high), p.NegMulAdd(n, p.number(math.Ln2-ln2Double), low))
	exp := p.sum(one, r.high)
	small := p.MulAdd(p.Mul(r.high, r.high), p.polynomial(r.high, expFit[vec.F64].numerator[1:]), p.MulAdd(r.low, exp.high, exp.low))
	return p.timesPower(p.Add(exp.high, small), bits)
}
