package main

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// Complex numbers lie in F64 lanes, the real parts in the even ones.

// timesI multiplies by i, or by -i if the part to negate is 1.
func timesI(f *fn, v vec.Vec, negated int) vec.Vec {
	return f.Xor(f.Swap(v, 1), f.Table(vec.F64, func(lane int) uint64 { return uint64(1^lane%2^negated) << 63 }))
}

// scaledSum returns v·re ± i·v·im, where re and im are the parts of w.
func scaledSum(f *fn, v, w vec.Vec, negated int) vec.Vec {
	re, im := f.Zip(w, w)
	return f.Add(f.Mul(v, re), f.Mul(timesI(f, v, negated), im))
}

func complexProduct(f *fn, a, b vec.Vec) vec.Vec { return scaledSum(f, a, b, 0) }

// complexQuotient is Smith's method, which divides by the larger part of b, as Go does.
func complexQuotient(f *fn, a, b vec.Vec) vec.Vec {
	re, im := f.Zip(b, b)
	realIsLarger, rotated := f.LessEqual(f.Abs(im), f.Abs(re)), timesI(f, a, 1)
	large, small := f.Select(realIsLarger, re, im), f.Select(realIsLarger, im, re)
	ratio := f.Div(small, large)
	q := f.Var(f.Div(f.Add(f.Select(realIsLarger, a, rotated), f.Mul(f.Select(realIsLarger, rotated, a), ratio)), f.Add(large, f.Mul(ratio, small))))
	f.If(f.IsNaN(q).Any(), func() { f.Set(q, f.Select(f.Both(f.IsNaN(q), f.IsNaN(f.Swap(q, 1))), infiniteQuotient(f, a, b), q)) })
	return q
}

// infiniteQuotient gives C99's result where a zero or an infinity has made both parts of a quotient NaN.
func infiniteQuotient(f *fn, a, b vec.Vec) vec.Vec {
	zero, infinity := f.Zero(vec.F64), f.Const(vec.F64, math.Inf(1))
	isInf := func(v vec.Vec) vec.Mask { return f.Equal(f.Abs(v), infinity) }
	isFinite := func(v vec.Vec) vec.Mask { return f.Less(f.Abs(v), infinity) }
	onlyInfinite := func(v, other vec.Vec) vec.Mask {
		return f.Both(f.Either(isInf(v), isInf(f.Swap(v, 1))), f.Both(isFinite(other), isFinite(f.Swap(other, 1))))
	}
	direction := func(v vec.Vec) vec.Vec { return f.Or(f.Select(isInf(v), f.Const(vec.F64, 1), zero), f.SignBit(v)) }

	q := f.Select(onlyInfinite(b, a), f.Mul(scaledSum(f, a, direction(b), 1), zero), f.Const(vec.F64, math.NaN()))
	q = f.Select(onlyInfinite(a, b), f.Mul(scaledSum(f, direction(a), b, 1), infinity), q)
	re, im := f.Zip(b, b)
	return f.Select(f.Both(f.Equal(re, zero), f.Equal(im, zero)), f.Mul(a, f.Or(f.SignBit(re), infinity)), q)
}
