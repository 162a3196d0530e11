package opstest

import (
	"math"

	"github.com/tenon/tenon/tensor"
)

// A distribution fills an array of floats.
type distribution func(g *generator, a *array)

// each makes a distribution of independent values.
func each(value func(*generator, floatFormat) float64) distribution {
	return func(g *generator, a *array) {
		for i := range a.len() {
			a.setFloat(i, value(g, floatFormats[a.dtype]))
		}
	}
}

func normal(mean, spread float64) distribution {
	return each(func(g *generator, _ floatFormat) float64 { return mean + spread*g.NormFloat64() })
}

// constant repeats one value, so that rounding errors add up where random ones would cancel.
func constant(g *generator, a *array) { normal(0.1+g.Float64()/10, 0)(g, a) }

// anyBits has every exponent, and NaNs with payloads.
func anyBits(g *generator, a *array) {
	for i := range a.len() {
		a.setBits(i, g.Uint64())
	}
}

var (
	standard = normal(0, 1)

	// integers has many ties, and sums that are exact in any order.
	integers = each(func(g *generator, _ floatFormat) float64 { return float64(g.between(-3, 3)) })

	// huge has sums and squares that overflow.
	huge = each(func(g *generator, f floatFormat) float64 { return (1.25*g.Float64() - 0.25) * f.largest() })

	// anyScale has a random sign and a magnitude between 2⁻³⁰ and 2³⁴.
	anyScale = each(func(g *generator, _ floatFormat) float64 { return math.Ldexp(g.NormFloat64(), g.between(-30, 34)) })
)

// sorted makes every element a new extreme.
func sorted(g *generator, a *array) {
	step := pick(g, -0.25, 0.25)
	for i := range a.len() {
		a.setFloat(i, step*float64(i-a.len()/2))
	}
}

var (
	nonFinite = []float64{math.NaN(), math.Inf(1), 0}

	// boundaries are where functions round, overflow, underflow or change their method.
	boundaries = []float64{
		0, 0.5, 1, 1.5, 2, 2.5, 3, 0.49999997, math.Pi / 2, math.Pi, 9, 21, 87.4, 88.7, 89, 90, 103, 105, 709.5, 710, 744, 751,
		127.5, 128, 255.5, 256, 32768, 65504, 65520, 1<<23 + 1, 1 << 31, 1 << 32, 1<<52 + 1, 1 << 63, 1 << 64, 1e22,
	}
)

// zeroOrNonFinite returns a special value that gives the same sum or product in any order.
func zeroOrNonFinite(g *generator, _ floatFormat) float64 {
	return pick(g, -1.0, 1) * pick(g, nonFinite...)
}

// extreme returns any special value.
func extreme(g *generator, f floatFormat) float64 {
	switch sign := pick(g, -1.0, 1); g.IntN(3) {
	case 0:
		return zeroOrNonFinite(g, f)
	case 1:
		return sign * pick(g, f.ulp(0), f.smallestNormal()-f.ulp(0), f.smallestNormal(), f.largest(), 1+f.ulp(1), 1-f.ulp(0.5))
	default:
		return sign * pick(g, boundaries...)
	}
}

// subnormals are small enough that their sums are exact.
var subnormals = each(func(g *generator, f floatFormat) float64 { return float64(g.between(-5, 5)) * f.ulp(0) })

// withSpecials replaces a few values, or sometimes many, so that some rows have a special one and others none.
func withSpecials(base distribution, special func(*generator, floatFormat) float64) distribution {
	return func(g *generator, a *array) {
		base(g, a)
		for range min(pick(g, 1, 2, 5, 1+a.len()/16), a.len()) {
			a.setFloat(pick(g, 0, a.len()-1, g.IntN(a.len()), g.IntN(a.len())), special(g, floatFormats[a.dtype]))
		}
	}
}

// anyFloats is for the ops whose result for every value is defined.
var anyFloats = []distribution{
	standard, normal(0, 5), normal(0, 50), integers, anyScale, anyBits, each(extreme), each(extreme), withSpecials(standard, extreme),
}

// data returns an array of the case's dtype, with floats from one of some distributions.
func (g *generator) data(shape []int, floats ...distribution) *array {
	return g.dataOf(g.dtype, shape, floats...)
}

func (g *generator) dataOf(dt tensor.DType, shape []int, floats ...distribution) *array {
	a := newArray(dt, shape)
	switch {
	case dt == tensor.Bool:
		fraction := pick(g, 0.5, 0.5, 0.05, 0.95)
		for i := range a.data {
			if g.Float64() < fraction {
				a.data[i] = 1
			}
		}
	case tensor.IntTypes.Has(dt):
		g.fillIntegers(a)
	case tensor.PackedTypes.Has(dt):
		g.fillPacked(a, true)
	default:
		pick(g, floats...)(g, a.parts())
	}
	return a
}

func (g *generator) fillIntegers(a *array) {
	top := uint64(1) << (8*a.dtype.Size() - 1)
	value := pick(g,
		g.Uint64,
		func() uint64 { return g.Uint64() | 1 }, // a long product of these is not 0
		func() uint64 { return uint64(g.Int64() >> g.IntN(63) * pick[int64](g, -1, 1)) },
		func() uint64 { return uint64(g.between(-3, 3)) },
		func() uint64 { return pick(g, 0, 1, math.MaxUint64, top, top-1, top+1) },
		func() uint64 { return (1<<pick(g, 8, 11, 24, 53)|1)<<g.IntN(40) + g.Uint64N(2) }, // at and beside the ties of a conversion to float
	)
	for i := range a.len() {
		a.setBits(i, value())
	}
}

func (g *generator) indexType() tensor.DType { return pick(g, tensor.I32, tensor.I64) }

// vector returns a list of indices, such as the begin of a slice.
func vector(dt tensor.DType, values []int) *array {
	a := newArray(dt, []int{len(values)})
	a.fixed, a.indices = true, true
	for i, v := range values {
		a.setBits(i, uint64(v))
	}
	return a
}
