package reference

import (
	"math"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	register(opdef.Softmax, softmax(func(shifted, total float64) float64 { return numeric.Exp(shifted) / total }))
	register(opdef.LogSoftmax, softmax(func(shifted, total float64) float64 { return shifted - numeric.Log(total) }))
	register(opdef.LayerNorm, norm(centred))
	register(opdef.RMSNorm, norm(same[[]float64]))
	register(opdef.GroupNorm, groupNorm)
}

func mapped[V any](values []V, f func(V) float64) []float64 {
	results := hostmem.Scratch[float64](len(values))
	for i, v := range values {
		results[i] = f(v)
	}
	return results
}

// softmax calls result with each value minus the maximum, and with the sum of the exponentials of those differences.
func softmax(result func(shifted, total float64) float64) func(*dispatch.Call, *opdef.SoftmaxParams) {
	return func(c *dispatch.Call, p *opdef.SoftmaxParams) {
		x, y := arrayOf[float64](c.Input(0)), arrayOf[float64](c.Output(0))
		for _, l := range lines(c.Input(0).Shape(), p.Axis) {
			values := x.read(l)
			greatest := slices.Max(values)
			values = mapped(values, func(v float64) float64 { return v - greatest })
			total := sum(mapped(values, numeric.Exp))
			y.write(l, mapped(values, func(v float64) float64 { return result(v, total) }))
		}
	}
}

// centred subtracts the mean, and then what its rounding left behind, which can exceed the spread of the values.
func centred(values []float64) []float64 {
	for range 2 {
		middle := mean(values)
		values = mapped(values, func(v float64) float64 { return v - middle })
	}
	return values
}

// standardized divides a row's deviations by their root mean square.
func standardized(values []float64, deviations func([]float64) []float64, epsilon float64) []float64 {
	divisor, epsilon := numeric.NormDivisor(slices.Max(mapped(values, math.Abs)), epsilon)
	values = deviations(mapped(values, func(v float64) float64 { return v / divisor }))
	spread := math.Sqrt(mean(mapped(values, func(v float64) float64 { return v * v })) + epsilon)
	return mapped(values, func(v float64) float64 { return v / spread })
}

// normalizeRows standardizes each run of some length. Each element of the scale and the bias serves so many neighbours.
func normalizeRows(c *dispatch.Call, length, neighbours int, deviations func([]float64) []float64, epsilon float64) {
	x, y, scale := arrayOf[float64](c.Input(0)), arrayOf[float64](c.Output(0)), arrayOf[float64](c.Input(1))
	bias := func(int) float64 { return math.Copysign(0, -1) }
	if c.NumInputs() > 2 && c.Input(2) != nil {
		bias = arrayOf[float64](c.Input(2)).get
	}
	for _, row := range lines([]int{c.Input(0).Len() / length, length}, 1) {
		for i, v := range standardized(x.read(row), deviations, epsilon) {
			weight := row.at(i) / neighbours % c.Input(1).Len()
			y.set(row.at(i), math.FMA(v, scale.get(weight), bias(weight)))
		}
	}
}

func norm(deviations func([]float64) []float64) func(*dispatch.Call, *opdef.NormParams) {
	return func(c *dispatch.Call, p *opdef.NormParams) {
		normalizeRows(c, c.Input(1).Len(), 1, deviations, p.Epsilon)
	}
}

func groupNorm(c *dispatch.Call, p *opdef.GroupNormParams) {
	shape := c.Input(0).Shape()
	normalizeRows(c, numeric.Product(shape[1:])/p.Groups, numeric.Product(shape[2:]), centred, p.Epsilon)
}
