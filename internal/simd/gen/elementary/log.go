package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// split returns m in [2/3, 4/3) and e such that x = m * 2^e. Where log x is infinite or NaN, so is e.
func (p precision) split(x vec.Vec) (m, e vec.Vec) {
	unsigned, whole := p.typ.Uint(), math.Ldexp(1, p.mantissaBits)
	subnormal := p.Less(x, p.number(math.Ldexp(1, 1-p.bias)))
	bits := p.Select(subnormal, p.Mul(x, p.number(whole)), x).As(unsigned)

	// Adding two thirds to the fraction carries into the exponent from 4/3 up.
	shifted := p.Add(bits, p.Bits(unsigned, 2<<p.mantissaBits/3))
	m = p.Add(p.Sub(bits, p.AndNot(shifted, p.Bits(unsigned, 1<<p.mantissaBits-1))), p.number(1).As(unsigned)).As(p.typ)
	zero := whole + float64(p.bias) // the exponent becomes a float as the last bits of whole
	e = p.Sub(p.Or(p.Shr(shifted, p.mantissaBits).As(p.typ), p.number(whole)),
		p.Select(subnormal, p.number(zero+float64(p.mantissaBits)), p.number(zero)))

	e = p.Select(p.Less(x, p.number(math.Inf(1))), e, x)
	e = p.Select(p.Equal(x, p.number(0)), p.number(math.Inf(-1)), e)
	return m, p.Select(p.negative(x), p.notANumber(), e)
}

// Log returns the natural logarithm of x.
func Log(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	m, e := p.split(x)
	m = f.Sub(m, p.number(1))
	return f.MulAdd(e, p.number(math.Ln2), f.MulAdd(f.Mul(m, m), p.evaluate(logFit, m, 1), m))
}

// Pow returns x^y, with C's special cases. x and y are F32 and fill their registers.
func Pow(f *vec.Func, x, y vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	zero, one, infinity := p.number(0), p.number(1), p.number(math.Inf(1))
	m, e := p.split(f.Abs(x))
	result := inDoubles(f, func(wide precision, v []vec.Vec) vec.Vec {
		return wide.roughExp2(f.Mul(f.Add(wide.roughLog2(v[0]), v[1]), v[2]))
	}, m, e, y)

	fractional := func(v vec.Vec) vec.Mask { return f.NotEqual(f.Round(v), v) }
	odd := f.Unless(fractional(f.Mul(y, p.number(0.5))), fractional(y))
	result = f.Or(result, f.Select(odd, f.SignBit(x), zero))
	negative := f.Both(p.negative(x), f.Less(f.Abs(x), infinity))
	result = f.Select(f.Both(negative, fractional(y)), p.notANumber(), result)
	unit := f.Either(f.Equal(x, one), f.Both(f.Equal(f.Abs(x), one), f.Equal(f.Abs(y), infinity)))
	return f.Select(f.Either(unit, f.Equal(y, zero)), one, result)
}

// roughLog2 takes F64s in [2/3, 4/3) and is good to 36 bits. It sums the series of 2 atanh((m-1)/(m+1)).
func (p precision) roughLog2(m vec.Vec) vec.Vec {
	var series []float64
	for k := 1.0; k <= 13; k += 2 {
		series = append(series, 2*math.Log2E/k)
	}
	s := p.Div(p.Sub(m, p.number(1)), p.Add(m, p.number(1)))
	return p.Mul(s, p.polynomial(p.Mul(s, s), series))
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
