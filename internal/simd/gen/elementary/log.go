package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// split returns m in [2/3, 4/3) and e such that x = m * 2^e. Where log x is infinite or NaN, so is e.
func split(f *vec.Func, x vec.Vec) (m, e vec.Vec) {
	const mantissaBits = 23
	subnormal := f.Less(x, single(f, 0x1p-126))
	bits := f.Select(subnormal, f.Mul(x, single(f, 1<<mantissaBits)), x).As(vec.I32)
	exponent := f.Shr(f.Sub(bits, single(f, 2.0/3).As(vec.I32)), mantissaBits)
	m = f.Sub(bits, f.Shl(exponent, mantissaBits)).As(vec.F32)

	e = f.Sub(f.Convert(vec.F32, exponent), f.Select(subnormal, single(f, mantissaBits), f.Zero(vec.F32)))
	e = f.Select(f.Less(x, single(f, math.Inf(1))), e, x)
	e = f.Select(f.Equal(x, f.Zero(vec.F32)), single(f, math.Inf(-1)), e)
	return m, f.Select(f.Less(x, f.Zero(vec.F32)), notANumber(f), e)
}

func notANumber(f *vec.Func) vec.Vec { return f.Bits(vec.F32, 0x7fc00000) }

// Log returns the natural logarithm of x.
func Log(f *vec.Func, x vec.Vec) vec.Vec {
	m, e := split(f, x)
	m = f.Sub(m, single(f, 1))
	return f.MulAdd(e, single(f, math.Ln2), f.MulAdd(f.Mul(m, m), polynomial(f, m, logPolynomial), m))
}

// Pow returns x^y, with C's special cases. x and y must fill their registers.
func Pow(f *vec.Func, x, y vec.Vec) vec.Vec {
	one, infinity := single(f, 1), single(f, math.Inf(1))
	m, e := split(f, f.Abs(x))
	result := inDoubles(f, func(v []vec.Vec) vec.Vec { return exp2(f, f.Mul(f.Add(log2(f, v[0]), v[1]), v[2])) }, m, e, y)

	fractional := func(v vec.Vec) vec.Mask { return f.NotEqual(f.Round(v), v) }
	odd := f.Unless(fractional(f.Mul(y, single(f, 0.5))), fractional(y))
	result = f.Or(result, f.Select(odd, f.SignBit(x), f.Zero(vec.F32)))
	negative := f.Both(f.Less(x, f.Zero(vec.F32)), f.Less(f.Abs(x), infinity))
	result = f.Select(f.Both(negative, fractional(y)), notANumber(f), result)
	unit := f.Either(f.Equal(x, one), f.Both(f.Equal(f.Abs(x), one), f.Equal(f.Abs(y), infinity)))
	return f.Select(f.Either(unit, f.Equal(y, f.Zero(vec.F32))), one, result)
}

// log2 takes F64s in [2/3, 4/3) and is good to 36 bits. It sums the series of 2 atanh((m-1)/(m+1)).
func log2(f *vec.Func, m vec.Vec) vec.Vec {
	var series []float64
	for k := 1.0; k <= 13; k += 2 {
		series = append(series, 2*math.Log2E/k)
	}
	one := f.Const(vec.F64, 1)
	s := f.Div(f.Sub(m, one), f.Add(m, one))
	return f.Mul(s, polynomial(f, f.Mul(s, s), series))
}

// exp2 takes F64s, and is good to 31 bits within the range of F32.
func exp2(f *vec.Func, z vec.Vec) vec.Vec {
	ft := formats[vec.F64]
	z = f.AtMost(f.AtLeast(z, f.Const(vec.F64, -200)), f.Const(vec.F64, 200))
	n, bits := ft.nearest(f, z, 1, ft.bias)
	return f.Mul(polynomial(f, f.Sub(z, n), stretch(expTaylor(8), 1, math.Ln2)), ft.power(f, bits))
}
