// Package elementary describes vector math functions, for any routine to inline.
//
// They take F32 vectors; Exp and ExpNonPositive also take F64. Each lane's result depends on that lane alone,
// and is the same on every tier. NaN gives NaN, subnormals are kept, and docs/accuracy.md lists the errors.
// SiLU and GELU of -Inf are NaN, as their formulas are. Only Sin, Cos and Mod branch; the others can be interleaved.
package elementary

import "github.com/tenon/tenon/internal/simd/gen/vec"

// A ratio is a rational function whose denominator's leading coefficient is 1.
type ratio struct{ numerator, denominator []float64 }

// at returns scale times the ratio at x.
func (r ratio) at(f *vec.Func, x vec.Vec, scale float64) vec.Vec {
	last := len(r.denominator) - 2
	below := horner(f, f.Add(x, f.Const(x.Type(), r.denominator[last])), x, r.denominator[:last])
	return f.Div(polynomial(f, x, stretch(r.numerator, scale, 1)), below)
}

// polynomial evaluates coefficients, lowest power first, at x.
func polynomial(f *vec.Func, x vec.Vec, coefficients []float64) vec.Vec {
	last := len(coefficients) - 1
	return horner(f, f.Const(x.Type(), coefficients[last]), x, coefficients[:last])
}

func horner(f *vec.Func, sum, x vec.Vec, coefficients []float64) vec.Vec {
	for i := len(coefficients) - 1; i >= 0; i-- {
		sum = f.MulAdd(sum, x, f.Const(x.Type(), coefficients[i]))
	}
	return sum
}

// stretch returns the coefficients of outer * p(inner * x).
func stretch(p []float64, outer, inner float64) []float64 {
	stretched := make([]float64, len(p))
	for i, c := range p {
		stretched[i] = c * outer
		outer *= inner
	}
	return stretched
}

// single returns an F32 constant.
func single(f *vec.Func, value float64) vec.Vec { return f.Const(vec.F32, value) }

// inDoubles applies compute to the operands as F64, half their lanes at a time. They must fill their registers.
func inDoubles(f *vec.Func, compute func(operands []vec.Vec) vec.Vec, operands ...vec.Vec) vec.Vec {
	half := func(take func(vec.Vec) vec.Vec) vec.Vec {
		wide := make([]vec.Vec, len(operands))
		for i, v := range operands {
			wide[i] = f.Convert(vec.F64, take(v))
		}
		return f.Convert(vec.F32, compute(wide))
	}
	return f.Join(half(vec.Vec.Low), half(f.High))
}
