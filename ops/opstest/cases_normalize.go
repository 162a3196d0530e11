package opstest

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
)

var (
	logits = []distribution{
		standard, normal(0, 5), normal(0, 50), normal(1000, 2), normal(-1000, 2), integers, sorted,
		withSpecials(standard, zeroOrNonFinite), masked,
	}
	activations = []distribution{standard, standard, normal(0, 1e-3), normal(0, 300), normal(1000, 1), constant, huge, withSpecials(standard, zeroOrNonFinite)}
)

func init() {
	define(alongAxis(logits), tolerance{ulps: 4, slack: softmaxSlack}, "Softmax")
	define(alongAxis(logits), tolerance{ulps: 4, eitherZero: true, slack: logSoftmaxSlack}, "LogSoftmax")
	define(norm(true), tolerance{ulps: 4, eitherZero: true, slack: normSlack(true)}, "LayerNorm")
	define(norm(false), tolerance{ulps: 4, slack: normSlack(false)}, "RMSNorm")
	define(groupNorm, tolerance{ulps: 4, eitherZero: true, slack: normSlack(true)}, "GroupNorm")
}

// masked has -Inf in many places, and so at times in all of a short line or the start of a long one.
func masked(g *generator, a *array) {
	standard(g, a)
	fraction := pick(g, 0.5, 0.98)
	for i := range a.len() {
		if g.Float64() < fraction {
			a.setFloat(i, math.Inf(-1))
		}
	}
}

// softmaxSlack allows for the sum, and for the rounding of the exponent, which grows with its distance from the maximum.
func softmaxSlack(t *trial) []float64 {
	slack, sum := t.want[0].floats(), roundings(t.terms())
	for i, p := range slack {
		slack[i] = p * (16 + sum - 3*math.Log(p))
	}
	return slack
}

func logSoftmaxSlack(t *trial) []float64 {
	return slices.Repeat([]float64{16 + roundings(t.terms())}, t.want[0].len())
}

func norm(takesBias bool) func(*generator) call {
	return func(g *generator) call {
		shape := g.shape(1)
		row := shape[pick(g, len(shape)-1, len(shape)-1, g.IntN(len(shape))):]
		c := callOf(attrs{"epsilon": pick(g, 1e-5, 1e-5, 1e-12, 0.5)}, g.data(shape, activations...), g.data(row, standard))
		if takesBias && !g.oneIn(3) {
			c.inputs = append(c.inputs, g.data(row, standard))
		}
		return c
	}
}

func groupNorm(g *generator) call {
	shape := g.shape(2)
	groups := pick(g, 1, max(shape[1], 1), g.between(2, 4))
	shape[1] = numeric.RoundUp(shape[1], groups)
	c := callOf(attrs{"groups": groups, "epsilon": pick(g, 1e-5, 1e-5, 1e-12, 0.5)}, g.data(shape, activations...), g.data(shape[1:2], standard))
	if !g.oneIn(3) {
		c.inputs = append(c.inputs, g.data(shape[1:2], standard))
	}
	return c
}

// normSlack allows for the errors of two sums: the mean's, which shifts a row, and the variance's, which scales it.
func normSlack(centred bool) func(*trial) []float64 {
	return func(t *trial) []float64 {
		x, scale := t.inputs[0].floats(), t.inputs[1].floats()
		length, neighbours := len(scale), 1 // which share an element of the scale
		if groups, ok := t.attrs["groups"].(int); ok {
			neighbours = numeric.Product(t.inputs[0].shape[2:])
			length = length / groups * neighbours
		}
		n := float64(length)
		slack, sum := make([]float64, len(x)), 8+roundings(length)
		for start := 0; start < len(x); start += length {
			row := x[start:][:length]
			divisor, epsilon := numeric.NormDivisor(max(slices.Max(row), -slices.Min(row)), t.attrs["epsilon"].(float64))
			for i := range row {
				row[i] /= divisor
			}
			var mean, magnitude, variance float64
			for _, v := range row {
				if centred {
					mean, magnitude = mean+v/n, magnitude+math.Abs(v)/n
				}
			}
			for _, v := range row {
				variance += (v - mean) * (v - mean) / n
			}
			spread := math.Sqrt(variance + epsilon)
			for i, v := range row {
				slack[start+i] = sum * (math.Abs(v-mean) + magnitude) / spread * math.Abs(scale[(start+i)/neighbours%len(scale)])
			}
		}
		return slack
	}
}
