// Package elementary describes vector math functions, for any routine to inline.
//
// They take F32 or F64 vectors unless they say otherwise. Each lane's result depends on that lane alone,
// and is the same on every tier. NaN gives NaN, subnormals are kept, and docs/accuracy.md lists the errors.
// SiLU and GELU of -Inf are NaN, as their formulas are. Only Sin, Cos, Tan, Mod and Remainder branch; the others can be interleaved.
package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// A precision is a routine being emitted, and the float type that a function in it works in.
type precision struct {
	*vec.Func
	typ                vec.Type
	mantissaBits, bias int
}

func precisionOf(f *vec.Func, x vec.Vec) precision {
	if x.Type() == vec.F64 {
		return precision{f, vec.F64, 52, 1023}
	}
	return precision{f, vec.F32, 23, 127}
}

// pick returns the number that suits the precision.
func (p precision) pick(single, double float64) float64 {
	if p.typ == vec.F64 {
		return double
	}
	return single
}

func (p precision) number(value float64) vec.Vec { return p.Const(p.typ, value) }

func (p precision) notANumber() vec.Vec {
	return p.Bits(p.typ, uint64(4*p.bias+3)<<(p.mantissaBits-1))
}

func (p precision) negative(x vec.Vec) vec.Mask { return p.Less(x, p.number(0)) }

// nearest returns the integer n nearest to x*scale, and a vector whose low bits hold n + offset.
func (p precision) nearest(x vec.Vec, scale float64, offset int) (n, bits vec.Vec) {
	shifter := p.number(math.Ldexp(1.5, p.mantissaBits) + float64(offset))
	sum := p.MulAdd(x, p.number(scale), shifter)
	return p.Sub(sum, shifter), sum.As(p.typ.Uint())
}

// power returns the power of two whose biased exponent is in the low bits of each lane.
func (p precision) power(bits vec.Vec) vec.Vec { return p.Shl(bits, p.mantissaBits).As(p.typ) }

// A fit approximates a function in each precision. Coefficients run from the lowest power up.
type fit map[vec.Type]struct {
	numerator   []float64
	denominator []float64 // less its leading coefficient, which is 1
}

// evaluate returns scale times the fitted function of x.
func (p precision) evaluate(function fit, x vec.Vec, scale float64) vec.Vec {
	coefficients := function[p.typ]
	last := len(coefficients.denominator) - 1
	above := p.polynomial(x, stretch(coefficients.numerator, scale, 1))
	if last < 0 {
		return above
	}
	return p.Div(above, p.horner(p.Add(x, p.number(coefficients.denominator[last])), x, coefficients.denominator[:last]))
}

func (p precision) polynomial(x vec.Vec, coefficients []float64) vec.Vec {
	last := len(coefficients) - 1
	return p.horner(p.number(coefficients[last]), x, coefficients[:last])
}

func (p precision) horner(sum, x vec.Vec, coefficients []float64) vec.Vec {
	for i := len(coefficients) - 1; i >= 0; i-- {
		sum = p.MulAdd(sum, x, p.number(coefficients[i]))
	}
	return sum
}

// stretch returns the coefficients of outer * polynomial(inner * x).
func stretch(polynomial []float64, outer, inner float64) []float64 {
	stretched := make([]float64, len(polynomial))
	for i, c := range polynomial {
		stretched[i] = c * outer
		outer *= inner
	}
	return stretched
}

// inDoubles applies compute to F32 operands as F64, half their lanes at a time. They must fill their registers.
func inDoubles(f *vec.Func, compute func(p precision, operands []vec.Vec) vec.Vec, operands ...vec.Vec) vec.Vec {
	half := func(take func(vec.Vec) vec.Vec) vec.Vec {
		wide := make([]vec.Vec, len(operands))
		for i, v := range operands {
			wide[i] = f.Convert(vec.F64, take(v))
		}
		return f.Convert(vec.F32, compute(precisionOf(f, wide[0]), wide))
	}
	return f.Join(half(vec.Vec.Low), half(f.High))
}
