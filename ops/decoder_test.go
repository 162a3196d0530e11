package ops_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// These are the hazards of a decoder's ops, and the distributions of the random ones.

func TestRoPEKeepsLargePositions(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		for _, c := range []struct {
			dtype     tensor.DType
			position  int64
			frequency float32
			error     float64
		}{
			{tensor.BF16, 4097, 1, 0x1p-8}, // gives 0.9348 and 0.3552. In bfloat16 the position would be 4096
			{tensor.F32, 1<<24 + 1, 0.7, 1e-5},
		} {
			positions, frequencies := g.put(tensor.Vector([]int64{c.position})), g.put(tensor.Vector([]float32{c.frequency, 0}))
			sin, cos := math.Sincos(float64(c.position) * float64(c.frequency))
			halves := check.Must(ops.RoPE(g.floats(c.dtype, []float64{1, 2, 0, 3, 4}, 1, 1, 5), positions, frequencies, g.force))
			wantNear(t, "a head in halves", halves, c.error, cos, 2, sin, 3, 4)
			pairs := check.Must(ops.RoPE(g.floats(c.dtype, []float64{1, 0, 2, 3, 4}, 1, 1, 5), positions, frequencies, ops.Interleaved(), g.force))
			wantNear(t, "an interleaved head", pairs, c.error, cos, sin, 2, 3, 4)
		}
	})
}

func TestPagedAttentionReadsOnlyUsedSlots(t *testing.T) {
	const pageSize, heads, size, unused = 16, 2, 64, 1 << 20
	// The sequences are: a prompt, one with no query, one with no key, and one that decodes. The last row of q is in none.
	pages := []int32{3, 0, 2, unused, unused, -1, 4, unused}
	starts, lengths := []int32{0, 19, 19, 21, 22}, []int32{19, 5, 0, 7}
	keys := slices.Repeat([]float64{math.NaN()}, 6*pageSize*size)
	values := slices.Clone(keys)
	for b, length := range lengths {
		for j := range int(length) {
			at := (int(pages[2*b+j/pageSize])*pageSize + j%pageSize) * size
			copy(keys[at:], slices.Repeat([]float64{0.5}, size))
			copy(values[at:], slices.Repeat([]float64{float64(j + 1)}, size))
		}
	}
	// All scores are equal, so a query that sees n keys gets the mean of 1 to n.
	var want []float64
	for n := range 19 {
		want = append(want, float64(n+2)/2)
	}
	want = stretch(23*heads*size, append(want, 0, 0, 4, 0)...)
	eachTarget(t, func(t *testing.T, g target) {
		for dt, limit := range map[tensor.DType]float64{tensor.F32: 1e-5, tensor.BF16: 0x1p-6} {
			y := check.Must(ops.PagedAttention(g.put(generated(dt, always(1), 23, heads, size)),
				g.floats(dt, keys, 6, pageSize, 1, size), g.floats(dt, values, 6, pageSize, 1, size),
				g.put(check.Must(tensor.FromSlice(pages, 4, 2))), g.put(tensor.Vector(starts)), g.put(tensor.Vector(lengths)), ops.Causal(), g.force))
			wantNear(t, dt.String(), y, limit, want...)
		}
	})
}

func (g target) key(seed uint64) *tensor.Tensor { return g.put(tensor.Vector([]uint64{seed, 7})) }

func TestUniformStaysBelowOne(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		for dt, greatest := range map[tensor.DType]float64{tensor.F16: 1 - 0x1p-11, tensor.BF16: 1 - 0x1p-8} {
			values := floatsOf(check.Must(ops.Uniform(g.key(1), []int{1 << 16}, dt, g.force))) // so many that some have all bits set
			check.Equal(t, "the least "+dt.String(), slices.Min(values), 0)
			check.Equal(t, "the greatest "+dt.String(), slices.Max(values), greatest)
		}
	})
}

// wantDistribution is Pearson's test of some counts against their probabilities, at five deviations.
func wantDistribution(t *testing.T, what string, counts []int, probability func(bin int) float64) {
	t.Helper()
	total, freedom, statistic := 0, -1.0, 0.0
	for _, count := range counts {
		total += count
	}
	for bin, count := range counts {
		if expected := probability(bin) * float64(total); expected > 0 {
			statistic, freedom = statistic+math.Pow(float64(count)-expected, 2)/expected, freedom+1
		} else if count > 0 {
			t.Errorf("%s: bin %d has no probability, and was drawn %d times", what, bin, count)
		}
	}
	if !(statistic < freedom+5*math.Sqrt(2*freedom)) {
		t.Errorf("%s: χ² is %.1f, with %v degrees of freedom", what, statistic, freedom)
	}
}

func TestNormalHasItsDistribution(t *testing.T) {
	const n, edge, perUnit, side = 1 << 17, 3.5, 4, 8
	below := func(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }
	eachTarget(t, func(t *testing.T, g target) {
		for _, dt := range []tensor.DType{tensor.F32, tensor.F64} {
			values := floatsOf(check.Must(ops.Normal(g.key(2), []int{n}, dt, g.force)))
			bins, pairs := make([]int, 2*edge*perUnit+2), make([]int, side*side) // the first and last bins are the tails
			for i, v := range values {
				if bins[min(max(int(math.Floor((v+edge)*perUnit))+1, 0), len(bins)-1)]++; i%2 == 1 {
					pairs[int(side*below(values[i-1]))*side+int(side*below(v))]++
				}
			}
			wantDistribution(t, dt.String(), bins, func(bin int) float64 {
				if bin == 0 || bin == len(bins)-1 {
					return below(-edge)
				}
				return below(float64(bin)/perUnit-edge) - below(float64(bin-1)/perUnit-edge)
			})
			wantDistribution(t, "neighbours in "+dt.String(), pairs, func(int) float64 { return 1.0 / (side * side) })
		}
	})
}

func TestCategoricalHasItsDistribution(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		for _, c := range []struct{ rows, classes int }{{20_000, 13}, {3000, 301}} {
			logit := func(i int) float64 {
				if i %= c.classes; i%5 != 1 {
					return 100 + float64(i%7)/4
				}
				return math.Inf(-1)
			}
			counts, total := make([]int, c.classes), 0.0
			for i := range c.classes {
				total += math.Exp(logit(i))
			}
			drawn := check.Must(ops.Categorical(g.put(generated(tensor.F32, logit, c.rows, c.classes)), g.key(3), g.force))
			for _, class := range floatsOf(drawn) {
				counts[int(class)]++
			}
			wantDistribution(t, fmt.Sprint(c.classes, " classes"), counts, func(class int) float64 { return math.Exp(logit(class)) / total })
		}
	})
}
