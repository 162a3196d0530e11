package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// normalize multiplies the subnormal lanes of x ≥ 0 by 2^mantissaBits, and says which they are.
func (p precision) normalize(x vec.Vec) (normal vec.Vec, subnormal vec.Mask) {
	subnormal = p.Less(x, p.number(math.Ldexp(1, 1-p.bias)))
	return p.Select(subnormal, p.Mul(x, p.number(math.Ldexp(1, p.mantissaBits))), x), subnormal
}

// split returns m in [2/3, 4/3) and e such that x = m * 2^e. Where log x is infinite or NaN, so is e.
func (p precision) split(x vec.Vec) (m, e vec.Vec) {
	unsigned, whole := p.typ.Uint(), math.Ldexp(1, p.mantissaBits)
	normal, subnormal := p.normalize(x)
	bits := normal.As(unsigned)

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

// Log1p returns the natural logarithm of 1 + x. It puts back what rounding took from that sum.
func Log1p(f *vec.Func, x vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	sum := f.Add(x, p.number(1))
	lost := f.Div(f.Sub(x, f.Sub(sum, p.number(1))), sum)
	return f.Or(f.Add(Log(f, sum), f.Select(f.IsNaN(lost), p.number(0), lost)), f.SignBit(x))
}
