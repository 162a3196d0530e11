package opstest

import (
	"math"
	"slices"

	"github.com/tenon/tenon/tensor"
)

func init() {
	define(random, tolerance{}, "Uniform")
	define(random, tolerance{ulps: 8, eitherZero: true, slack: normalSlack}, "Normal")
	// Roundings change a draw only if two noisy logits all but tie, which is about one row in a million.
	define(categorical, tolerance{}, "Categorical")
}

func (g *generator) key() *array { return g.dataOf(tensor.U64, []int{2}) }

func random(g *generator) call { return callOf(attrs{"shape": g.shape(0), "to": g.dtype}, g.key()) }

// normalSlack allows for the rounding of the angle, times a radius of up to 8.
func normalSlack(t *trial) []float64 { return slices.Repeat([]float64{64}, t.want[0].len()) }

func categorical(g *generator) call {
	shape := g.shape(1)
	for i := range shape {
		if i == len(shape)-1 || g.wantsBadData() {
			shape[i] = max(shape[i], 1)
		}
	}
	x, n := g.data(shape, standard, normal(0, 5), normal(1000, 2), integers, constant, huge, masked), shape[len(shape)-1]
	x.fixed = true
	for row := 0; row < x.len(); row += n {
		if i := row + g.IntN(n); math.IsInf(x.float(i), -1) {
			x.setFloat(i, 0)
		}
	}
	c := callOf(nil, x, g.key())
	if c.badData = g.wantsBadData(); c.badData {
		i, bad := g.IntN(x.len()), pick(g, math.NaN(), math.Inf(1), math.Inf(-1))
		x.setFloat(i, bad)
		for j := 0; j < n && bad < 0; j++ {
			x.setFloat(i-i%n+j, bad)
		}
	}
	return c
}
