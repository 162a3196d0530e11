package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// longQuotient divides integers of 64 bits, truncating.
func longQuotient(f *fn, a, b vec.Vec) vec.Vec {
	if !a.Type().Signed() {
		return unsignedQuotient(f, a, b)
	}
	negatedIf := func(sign, v vec.Vec) vec.Vec { return f.Select(f.Less(sign, f.Zero(vec.I64)), f.Neg(v), v) }
	return negatedIf(f.Xor(a, b), unsignedQuotient(f, negatedIf(a, a).As(vec.U64), negatedIf(b, b).As(vec.U64)).As(vec.I64))
}

// unsignedQuotient needs one float division for operands below 2⁵². Larger ones take two steps that each
// fall just short, after which the quotient is right or one too small.
func unsignedQuotient(f *fn, a, b vec.Vec) vec.Vec {
	q, base := f.Var(a), f.Const(vec.F64, 0x1p52)
	f.IfElse(f.NotEqual(f.Shr(f.Or(a, b), 52), f.Zero(vec.U64)).Any(), func() {
		inverse := f.Div(f.Const(vec.F64, 1-0x1p-50), f.Convert(vec.F64, b))
		estimate := func(rest vec.Vec) vec.Vec { return f.Convert(vec.U64, f.Mul(f.Convert(vec.F64, rest), inverse)) }
		rest := func() vec.Vec { return f.Sub(a, f.Mul(q, b)) }
		f.Set(q, estimate(a))
		f.Set(q, f.Add(q, estimate(rest())))
		f.Set(q, f.Select(f.Less(rest(), b), q, f.Add(q, f.Const(vec.U64, 1))))
	}, func() {
		float := func(v vec.Vec) vec.Vec { return f.Sub(f.Or(v.As(vec.F64), base), base) }
		f.Set(q, f.Xor(f.Add(f.Floor(f.Div(float(a), float(b))), base), base).As(vec.U64))
	})
	return q
}
