package opstest

import (
	"math"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var (
	// summands are too small to overflow.
	summands = []distribution{standard, normal(1, 0.1), integers, integers, constant, subnormals, withSpecials(integers, zeroOrNonFinite)}
	factors  = []distribution{nearOne, nearOne, withSpecials(nearOne, zeroOrNonFinite), anyExponent}
	ranked   = []distribution{
		standard, normal(-9, 1), integers, constant, sorted, anyBits, each(extreme), each(zeroOrNonFinite),
		withSpecials(standard, zeroOrNonFinite), withSpecials(integers, extreme),
	}
)

func init() {
	define(withLongSums(reduction(true, summands), "axes"), tolerance{eitherZero: true, slack: sumSlack}, "Sum")
	define(withLongSums(reduction(true, append(summands, huge)), "axes"), tolerance{eitherZero: true, ulps: 3, slack: sumSlack}, "Mean")
	define(reduction(true, factors), tolerance{slack: productSlack}, "Prod")
	define(reduction(false, ranked), tolerance{eitherZero: true}, "Max", "Min")
	define(argExtreme, tolerance{}, "ArgMax", "ArgMin")
	define(withLongSums(alongAxis(summands), "axis"), tolerance{eitherZero: true, slack: sumSlack}, "CumSum")
	define(mostlyOneBool, tolerance{}, "Any", "All")
	define(variance, tolerance{ulps: 4, eitherZero: true, slack: varianceSlack}, "Var")
	define(arange, tolerance{ulps: 1, eitherZero: true}, "Arange")
	define(topK, tolerance{}, "TopK")
}

// withLongSums turns two cases into a long sum of one float32 value, down the columns and along the rows.
// Only those tell a pairwise sum from one that has too few accumulators.
func withLongSums(generate func(*generator) call, attribute string) func(*generator) call {
	return func(g *generator) call {
		if g.dtype != tensor.F32 || g.number%16 != 15 {
			return generate(g)
		}
		axis, shape := g.number/16%2, []int{2, 2}
		shape[axis], g.large = g.between(60_000, 70_000), true
		values := attrs{"axis": axis, "axes": []int{axis}}
		return callOf(attrs{attribute: values[attribute]}, g.data(shape, constant))
	}
}

// nearOne keeps a product of any length in range.
func nearOne(g *generator, a *array) {
	spread := 0.5 / math.Sqrt(float64(a.len()))
	for i := range a.len() {
		a.setFloat(i, pick(g, -1.0, 1)*math.Exp(spread*g.NormFloat64()))
	}
}

// anyExponent has partial products that overflow and underflow. Its products are exact, in range or not.
var anyExponent = each(func(g *generator, f floatFormat) float64 {
	top := math.Ilogb(f.largest()) - 1
	return math.Ldexp(pick(g, -1.0, 1), pick(g, -top, 0, top))
})

func reduction(takesEmpty bool, floats []distribution) func(*generator) call {
	return func(g *generator) call {
		shape := g.shape(0)
		c := callOf(attrs{"keepdims": g.oneIn(3)})
		axes := g.Perm(len(shape))
		if len(shape) > 0 && !g.oneIn(5) {
			axes = axes[:pick(g, 1, 1, g.between(1, len(shape)))]
			given := make([]int, len(axes))
			for i, axis := range axes {
				given[i] = g.signedAxis(axis, len(shape))
			}
			c.attrs["axes"] = given
		}
		for _, axis := range axes {
			if !takesEmpty {
				shape[axis] = max(shape[axis], 1)
			}
		}
		c.inputs = []*array{g.data(shape, floats...)}
		return c
	}
}

// mostlyOneBool has so few exceptions that some long lines have none.
func mostlyOneBool(g *generator) call {
	c, usual := reduction(true, nil)(g), byte(g.IntN(2))
	x := c.inputs[0]
	for i := range x.data {
		x.data[i] = usual
	}
	for range min(g.IntN(4), x.len()) {
		x.data[pick(g, 0, x.len()-1, g.IntN(x.len()))] = 1 - usual
	}
	return c
}

// squaresOverflow has a variance that fits the dtype, although the sum of the squares does not.
var squaresOverflow = each(func(g *generator, f floatFormat) float64 { return (g.Float64() - 0.5) * math.Sqrt(f.largest()) })

func variance(g *generator) call {
	hugeConstant := each(func(_ *generator, f floatFormat) float64 { return 0.7 * f.largest() })
	c := reduction(true, []distribution{
		standard, integers, normal(0, 1e-2), normal(1000, 1), constant, sorted, squaresOverflow, hugeConstant, withSpecials(standard, zeroOrNonFinite),
	})(g)
	c.attrs["correction"] = pick(g, 0, 0, 1, 1, 3)
	return c
}

// varianceSlack is in proportion to the variance alone, so that a large mean must cost nothing.
func varianceSlack(t *trial) []float64 { return scaled(t.want[0].floats(), 16+2*roundings(t.terms())) }

func arange(g *generator) call {
	length := pick(g, 0, 1, g.length(64), g.length(4096), g.length(4096), g.between(60_000, 70_000))
	return callOf(attrs{"length": length}, g.data(nil, standard, integers, normal(0, 1000)), g.data(nil, standard, integers, normal(0, 1e-3)))
}

// axisOf prefers the last axis, as callers do.
func (g *generator) axisOf(shape []int) int {
	return pick(g, len(shape)-1, g.IntN(len(shape)), g.IntN(len(shape)))
}

func alongAxis(floats []distribution) func(*generator) call {
	return func(g *generator) call {
		shape := g.shape(1)
		return callOf(attrs{"axis": g.signedAxis(g.axisOf(shape), len(shape))}, g.data(shape, floats...))
	}
}

func argExtreme(g *generator) call {
	shape := g.shape(1)
	axis := g.axisOf(shape)
	shape[axis] = max(shape[axis], 1)
	return callOf(attrs{"axis": g.signedAxis(axis, len(shape)), "keepdims": g.oneIn(3)}, g.data(shape, ranked...))
}

func topK(g *generator) call {
	shape := g.shape(1)
	axis := g.axisOf(shape)
	dim := shape[axis]
	k := min(pick(g, 1, g.between(2, 8), g.length(64), g.length(512), g.IntN(dim+1), dim), dim)
	return callOf(attrs{"axis": g.signedAxis(axis, len(shape)), "k": k}, g.data(shape, ranked...))
}

// terms returns how many elements go into one of the output, at most.
func (t *trial) terms() int {
	x := t.inputs[0]
	if axis, ok := t.attrs["axis"].(int); ok {
		return x.shape[(axis+len(x.shape))%len(x.shape)]
	}
	return x.len() / t.want[0].len()
}

// sumSlack is the bound of a pairwise sum, in proportion to the same op on the magnitudes.
// Sums of small integers have none, so that even one missing term shows.
func sumSlack(t *trial) []float64 {
	magnitudes, whole := finiteMagnitudes(t.inputs[0])
	sums, err := runReference(t.op, callOf(t.attrs, magnitudes), ops.Option{})
	if err != nil || whole {
		return make([]float64, t.want[0].len())
	}
	return scaled(sums[0].floats(), roundings(t.terms()))
}

func productSlack(t *trial) []float64 { return scaled(t.want[0].floats(), 2*float64(t.terms())) }

// scaled replaces each value by its magnitude times a factor.
func scaled(values []float64, factor float64) []float64 {
	for i, v := range values {
		values[i] = math.Abs(v) * factor
	}
	return values
}
