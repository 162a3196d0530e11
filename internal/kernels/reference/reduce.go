package reference

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func init() {
	registerWidening(opdef.Sum, reals(reduce(sum[int64]), reduce(sum[uint64]), reduce(floatSum)))
	registerWidening(opdef.Prod, reals(reduce(product[int64]), reduce(product[uint64]), reduce(floatProduct)))
	register(opdef.Max, reals(reduce(slices.Max[[]int64]), reduce(slices.Max[[]uint64]), reduce(slices.Max[[]float64])).run)
	register(opdef.Min, reals(reduce(slices.Min[[]int64]), reduce(slices.Min[[]uint64]), reduce(slices.Min[[]float64])).run)
	register(opdef.Mean, reduce(mean))
	register(opdef.ArgMax, reals(argExtreme[int64](+1), argExtreme[uint64](+1), argExtreme[float64](+1)).run)
	register(opdef.ArgMin, reals(argExtreme[int64](-1), argExtreme[uint64](-1), argExtreme[float64](-1)).run)
	registerWidening(opdef.CumSum, reals(cumSum[int64], cumSum[uint64], cumSum[float64]))
	register(opdef.Any, reduce(func(values []bool) bool { return slices.Contains(values, true) }))
	register(opdef.All, reduce(func(values []bool) bool { return !slices.Contains(values, false) }))
	register(opdef.Var, variance)
}

// registerWidening adds a kernel that counts bools as signed integers, and opts in to the wide result.
func registerWidening[P any](op *dispatch.Op[P], kinds byKind[P]) {
	kinds.bools = kinds.signed
	k := kernel(kinds.run)
	k.Types = dispatch.Types{"Out": tensor.AllTypes}
	dispatch.Register(op, k)
}

// sum is pairwise.
func sum[V number](values []V) V {
	switch len(values) {
	case 0:
		return 0
	case 1:
		return values[0]
	}
	return sum(values[:len(values)/2]) + sum(values[len(values)/2:])
}

// withHeadroom returns linear(values) and 1. If that overflows, it divides the values first, and returns the divisor too.
func withHeadroom(values []float64, linear func([]float64) float64) (result, divisor float64) {
	if result = linear(values); numeric.IsFinite(result) {
		return result, 1
	}
	divisor = numeric.Headroom(len(values))
	return linear(mapped(values, func(v float64) float64 { return v / divisor })), divisor
}

func floatSum(values []float64) float64 {
	total, divisor := withHeadroom(values, sum)
	return total * divisor
}

func mean(values []float64) float64 {
	total, divisor := withHeadroom(values, sum)
	return numeric.RestoreMean(total/float64(len(values)), divisor, math.MaxFloat64)
}

// floatProduct keeps the exponent apart, so that only the result can overflow or underflow.
func floatProduct(values []float64) float64 {
	result, exponent := 1.0, 0.0
	for _, v := range values {
		fraction, own := math.Frexp(v)
		fraction, carried := math.Frexp(result * fraction)
		result, exponent = fraction, exponent+float64(own+carried)
	}
	return numeric.Ldexp(result, exponent)
}

func product[V wideReal](values []V) V {
	result := V(1)
	for _, v := range values {
		result *= v
	}
	return result
}

// reduce gives fold the values that go into each element of the output.
func reduce[V any](fold func([]V) V) func(*dispatch.Call, *opdef.ReduceParams) {
	return func(c *dispatch.Call, p *opdef.ReduceParams) {
		x, y, shape := arrayOf[V](c.Input(0)), arrayOf[V](c.Output(0)), c.Input(0).Shape()
		kept, folded := slices.Clone(shape), slices.Clone(shape)
		for axis := range shape {
			if p.Reduced[axis] {
				kept[axis] = 1
			} else {
				folded[axis] = 1
			}
		}
		values := hostmem.Scratch[V](numeric.Product(folded))
		for position, start := range indices(kept) {
			for i, index := range indices(folded) {
				values[i] = x.get(positionOf(shifted(index, start), shape))
			}
			y.set(position, fold(values))
		}
	}
}

// rank orders values for a search in a direction, +1 or -1. The better one is greater, and NaN is best.
func rank[V wideReal](a, b V, direction int) int {
	if isNaN(a) || isNaN(b) {
		return -cmp.Compare(a, b) // which puts NaN first
	}
	return direction * cmp.Compare(a, b)
}

func argExtreme[V wideReal](direction int) func(*dispatch.Call, *opdef.ArgParams) {
	return func(c *dispatch.Call, p *opdef.ArgParams) {
		x, y := arrayOf[V](c.Input(0)), arrayOf[int64](c.Output(0))
		for n, l := range lines(c.Input(0).Shape(), p.Axis) {
			best := 0
			for i := range l.length {
				if rank(x.get(l.at(i)), x.get(l.at(best)), direction) > 0 {
					best = i
				}
			}
			y.set(n, int64(best))
		}
	}
}

func cumSum[V wideReal](c *dispatch.Call, p *opdef.CumSumParams) {
	x, y := arrayOf[V](c.Input(0)), arrayOf[V](c.Output(0))
	for _, l := range lines(c.Input(0).Shape(), p.Axis) {
		// Rounding errors are summed apart. Unlike a pairwise sum, this never moves against the sign of a term.
		var total, errors, lost V
		for i := range l.length {
			total, lost = numeric.TwoSum(total, x.get(l.at(i)))
			errors += lost
			y.set(l.at(i), total+errors)
		}
	}
}

// variance scales the values, so that neither their sum nor their squares leave the range.
func variance(c *dispatch.Call, p *opdef.VarParams) {
	reduce(func(values []float64) float64 {
		if math.IsNaN(p.Divisor) {
			return p.Divisor
		}
		unit, _ := numeric.NormDivisor(slices.Max(mapped(values, math.Abs)), 0)
		deviations := centred(mapped(values, func(v float64) float64 { return v / unit }))
		return dot(deviations, deviations) / p.Divisor * unit * unit
	})(c, &opdef.ReduceParams{Reduced: p.Reduced})
}

func (a array[V]) read(l line) []V {
	values := hostmem.Scratch[V](l.length)
	for i := range values {
		values[i] = a.get(l.at(i))
	}
	return values
}

func (a array[V]) write(l line, values []V) {
	for i, v := range values {
		a.set(l.at(i), v)
	}
}
