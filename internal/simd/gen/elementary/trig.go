package elementary

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// Sin returns the sine of x, which must fill its register.
func Sin(f *vec.Func, x vec.Vec) vec.Vec { return f.Xor(sine(f, f.Abs(x), 0), f.SignBit(x)) }

// Cos returns the cosine of x, which must fill its register.
func Cos(f *vec.Func, x vec.Vec) vec.Vec { return sine(f, f.Abs(x), 0.5) }

// sine returns sin(a + phase*π) for a ≥ 0.
func sine(f *vec.Func, a vec.Vec, phase float64) vec.Vec {
	r := f.Var(reduceSmall(f, a, phase))
	large := f.Less(single(f, 1<<17), a)
	f.If(large.Any(), func() {
		f.Set(r, f.Select(large, inDoubles(f, func(v []vec.Vec) vec.Vec { return reduceLarge(f, v[0], phase) }, a), r))
	})
	s := f.Mul(r, r)
	y := f.MulAdd(f.Mul(r, s), polynomial(f, s, sinPolynomial), r)
	return f.AtMost(f.AtLeast(y, single(f, -1)), single(f, 1))
}

// reduceSmall returns the angle within about π/2 of zero whose sine is that of a + phase*π.
func reduceSmall(f *vec.Func, a vec.Vec, phase float64) vec.Vec {
	const (
		pi1, pi2 = 0x1.921fb6p1, -0x1.777a5cp-24 // π as a sum of float32s
		pi3      = math.Pi - pi1 - pi2
	)
	shifted := a
	if phase != 0 {
		shifted = f.Add(a, single(f, phase*math.Pi))
	}
	n, bits := formats[vec.F32].nearest(f, shifted, 1/math.Pi, 0)
	if phase != 0 {
		n = f.Sub(n, single(f, phase))
	}
	for _, part := range []float64{pi1, pi2, pi3} {
		a = f.NegMulAdd(n, single(f, part), a)
	}
	return f.Xor(a, f.Shl(bits, 31).As(vec.F32))
}

// reduceLarge is reduceSmall for any F32, held as an F64. It counts in turns, dropping whole ones as they appear.
func reduceLarge(f *vec.Func, a vec.Vec, phase float64) vec.Vec {
	double := func(value float64) vec.Vec { return f.Const(vec.F64, value) }
	fraction := func(v vec.Vec) vec.Vec { return f.Sub(v, f.Round(v)) }
	turns := double(phase / 2)
	for _, piece := range turnPieces {
		turns = fraction(f.Add(turns, fraction(f.Mul(a, double(piece)))))
	}
	halves := f.Add(turns, turns)
	whole := f.Round(halves) // -1, 0 or 1; an odd number of half turns negates the sine
	return f.Mul(f.Sub(halves, whole), f.MulAdd(f.Abs(whole), double(-2*math.Pi), double(math.Pi)))
}
