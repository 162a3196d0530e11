package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// Mod returns the exact remainder of x / y, with the sign of x. x and y must fill their registers.
func Mod(f *vec.Func, x, y vec.Vec) vec.Vec {
	p := precisionOf(f, x)
	rest, divisor, fraction := f.Var(f.Abs(x)), f.Abs(y), f.Bits(p.typ, 1<<p.mantissaBits-1)
	normal, _ := p.normalize(divisor)
	leading := f.Or(f.And(normal, fraction), p.number(math.Ldexp(1, 2-p.mantissaBits)))
	// Long division. Each step divides by the divisor times a power of two that keeps the quotient a small
	// enough integer to be right or one too large, so that the remainder is exact.
	f.Loop(func() vec.Cond {
		step := f.AtLeast(divisor, f.Mul(f.AndNot(rest, fraction), leading))
		left := f.NegMulAdd(f.Floor(f.Div(rest, step)), step, rest)
		f.Set(rest, f.Select(f.Less(rest, divisor), rest, f.Select(p.negative(left), f.Add(left, step), left)))
		return f.LessEqual(divisor, rest).Any()
	})
	return f.Or(rest, f.SignBit(x))
}

// Remainder is Mod with the sign of y, as numeric.Remainder has it.
func Remainder(f *vec.Func, x, y vec.Vec) vec.Vec {
	p, rest := precisionOf(f, x), Mod(f, x, y)
	return f.Select(f.Equal(rest, p.number(0)), f.SignBit(y), f.Select(p.negative(f.Xor(rest, f.SignBit(y))), f.Add(rest, y), rest))
}

// FloorDiv is numeric.FloorDiv. What a first quotient leaves is exact, and corrects it.
func FloorDiv(f *vec.Func, x, y vec.Vec) vec.Vec {
	p, quotient := precisionOf(f, x), f.Div(x, y)
	whole := f.Floor(quotient)
	corrected := f.Add(whole, f.Floor(f.Div(f.NegMulAdd(whole, y, x), y)))
	// Where the quotient is infinite, x - x makes it NaN if x is infinite too.
	unbounded := f.Select(f.Equal(y, p.number(0)), whole, f.Add(whole, f.Sub(x, x)))
	large := f.Select(f.Less(f.Abs(whole), p.number(math.Inf(1))), corrected, unbounded)
	small := f.Select(p.negative(f.Xor(x, f.SignBit(y))), p.number(-1), f.SignBit(quotient))
	return f.Select(f.Less(f.Abs(x), f.Abs(y)), small, large)
}
