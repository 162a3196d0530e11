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
