package elementary

import "github.com/tenon/tenon/internal/simd/gen/vec"

// Mod returns the exact remainder of x / y, with the sign of x. x and y are F32 and fill their registers.
func Mod(f *vec.Func, x, y vec.Vec) vec.Vec {
	return f.Or(inDoubles(f, func(_ precision, v []vec.Vec) vec.Vec {
		rest, divisor := f.Var(v[0]), v[1]
		// Long division, 24 bits of the quotient at a time, so that every product and difference is exact.
		f.Loop(func() vec.Cond {
			digits := f.AndNot(f.Floor(f.Div(rest, divisor)), f.Bits(vec.F64, 1<<29-1))
			f.Set(rest, f.Select(f.Less(rest, divisor), rest, f.NegMulAdd(digits, divisor, rest)))
			return f.LessEqual(divisor, rest).Any()
		})
		return rest
	}, f.Abs(x), f.Abs(y)), f.SignBit(x))
}
