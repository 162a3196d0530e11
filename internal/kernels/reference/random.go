package reference

import (
	"math"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func init() {
	register(opdef.Uniform, draw(randomWords.uniform))
	register(opdef.Normal, draw(randomWords.normal))
	register(opdef.Categorical, categorical)
}

// randomWords is the endless list of 32-bit words that a key stands for.
type randomWords [2]uint64

func wordsOf(key *dispatch.Operand) randomWords { return randomWords(dispatch.Data[uint64](key)) }

func (w randomWords) word(i int) uint32 { return numeric.Philox(w, uint64(i/4))[i%4] }

var significantBits = map[tensor.DType]int{tensor.F16: 11, tensor.BF16: 8, tensor.F32: 24}

func (w randomWords) uniform(dt tensor.DType, i int) float64 {
	if dt == tensor.F64 {
		return float64((uint64(w.word(2*i+1))<<32|uint64(w.word(2*i)))>>11) * 0x1p-53
	}
	bits := significantBits[dt]
	return math.Ldexp(float64(w.word(i)>>(32-bits)), -bits)
}

// positive returns word i as a float32 in (0, 1]. It is finer than uniform near 0, where the tails of a distribution come from.
func (w randomWords) positive(i int) float64 { return float64(float32(w.word(i)>>1|1)) * 0x1p-31 }

// normal is the Box-Muller transform: each pair of elements has a radius from its first uniform, and an angle from its second.
func (w randomWords) normal(dt tensor.DType, i int) float64 {
	first := i &^ 1
	u, turns := w.positive(first), w.uniform(tensor.F32, first+1)
	if dt == tensor.F64 {
		u, turns = 1-w.uniform(dt, first), w.uniform(dt, first+1)
	}
	sin, cos := math.Sincos(2 * math.Pi * turns)
	return math.Sqrt(-2*math.Log(u)) * [2]float64{cos, sin}[i-first]
}

func (w randomWords) gumbel(i int) float64 {
	return -math.Log(-math.Log1p(-min(w.positive(i), 1-0x1p-24)))
}

func draw(element func(randomWords, tensor.DType, int) float64) func(*dispatch.Call, *opdef.RandomParams) {
	return func(c *dispatch.Call, p *opdef.RandomParams) {
		words, y := wordsOf(c.Input(0)), arrayOf[float64](c.Output(0))
		for i := range c.Output(0).Len() {
			y.set(i, element(words, p.To, i))
		}
	}
}

// categorical takes the greatest logit after adding Gumbel noise to each.
func categorical(c *dispatch.Call, _ *opdef.CategoricalParams) {
	logits, words, y := arrayOf[float64](c.Input(0)), wordsOf(c.Input(1)), arrayOf[int64](c.Output(0))
	for n, row := range lines(c.Input(0).Shape(), c.Input(0).Rank()-1) {
		scores := logits.read(row)
		greatest := slices.Max(scores)
		for i := range scores {
			scores[i] = scores[i] - greatest + words.gumbel(row.at(i))
		}
		y.set(n, int64(slices.Index(scores, slices.Max(scores))))
	}
}
