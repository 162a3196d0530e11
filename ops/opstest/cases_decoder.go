package opstest

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

func init() {
	define(rope, tolerance{eitherZero: true, slack: ropeSlack}, "RoPE")
	define(pagedAttention, tolerance{ulps: 8, eitherZero: true, slack: pagedSlack}, "PagedAttention")
}

func rope(g *generator) call {
	tokens := pick(g, nil, []int{1}, []int{g.length(16)}, []int{g.length(16)}, []int{g.between(0, 3), g.between(1, 5)})
	heads, depth := pick(g, 1, 2, 3, 8, 9), pick(g, 8, 64, 80, 128, g.between(1, 40))
	switch g.number % kindsOfShape {
	case 3:
		tokens, heads, depth = []int{2}, 2, g.between(257, 1100)
	case 7:
		tokens, heads, depth = []int{g.between(100, 300)}, pick(g, 8, 17), 64
	}
	positions := newArray(g.indexType(), tokens)
	positions.indices = true
	most := pick[int64](g, 50, 5000, 1<<21, math.MaxInt32, 1<<40)
	for i := range positions.len() {
		positions.setBits(i, uint64(g.Int64N(most)*pick[int64](g, 1, 1, 1, -1)))
	}
	frequencies := newArray(tensor.F32, []int{pick(g, depth/2, depth/2, depth/2, depth/4, g.between(0, depth/2))})
	base, factor := pick(g, 1e4, 5e5), pick(g, 1, 1, 1, -3, 1e3, 1e-20)
	for i := range frequencies.len() {
		frequencies.setFloat(i, factor*math.Pow(base, -float64(i)/float64(frequencies.len())))
	}
	return callOf(attrs{"interleaved": g.oneIn(2)}, g.data(slices.Concat(tokens, []int{heads, depth}), finite...), positions, frequencies)
}

// ropeSlack allows for a few roundings of each element of a pair, and for one of the angle in float64.
func ropeSlack(t *trial) []float64 {
	x, frequencies := t.inputs[0].floats(), t.inputs[2].floats()
	shape, slack := t.inputs[0].shape, make([]float64, len(x))
	heads, depth := shape[len(shape)-2], shape[len(shape)-1]
	angleRounding := floatFormats[tensor.F64].ulp(1) / floatFormats[max(t.dtype, tensor.F32)].ulp(1)
	for start := 0; start < len(x); start += depth {
		position := float64(t.inputs[1].index(start / depth / heads))
		for i, frequency := range frequencies {
			first, second := start+i, start+i+len(frequencies)
			if t.attrs["interleaved"] == true {
				first, second = start+2*i, start+2*i+1
			}
			slack[first] = (8 + 2*math.Abs(position*frequency)*angleRounding) * (math.Abs(x[first]) + math.Abs(x[second]))
			slack[second] = slack[first]
		}
	}
	return slack
}

func (a *array) index(i int) int64 {
	if a.dtype == tensor.I32 {
		return int64(*at[int32](a, i))
	}
	return *at[int64](a, i)
}

func pagedAttention(g *generator) call {
	sequences, keyHeads, slots := g.between(1, 3), g.between(1, 2), pick(g, 1, 4, 16, 16, 50, 64)
	depth, queries, keys := pick(g, 8, 16, 32, 64, 128, g.between(1, 40)), 12, 64
	switch g.number % kindsOfShape {
	case 1, 5:
		queries, keys, depth = 1, 600, pick(g, depth, 64, 80, 128)
	case 4:
		sequences, keys = pick(g, 0, 1, 5), 2
	case 7:
		sequences, keyHeads, queries, keys, depth = 1, 1, 140, 300, pick(g, 16, 64, 128, 256)
	}
	starts, lengths, most := []int{pick(g, 0, 0, 0, 2)}, make([]int, sequences), 0
	for b := range lengths {
		starts = append(starts, starts[b]+pick(g, queries, queries, g.between(1, queries), g.between(1, queries), g.between(0, 1)))
		lengths[b] = pick(g, keys, g.between(1, keys), g.between(1, keys), g.between(keys/2, keys), g.between(0, 3))
		most = max(most, numeric.CeilDiv(lengths[b], slots)+g.IntN(3))
	}
	count, cache := sequences*most+1, pick(g, g.dtype, g.dtype, pick(g, tensor.F16, tensor.BF16), pick(g, tensor.FloatTypes.List()...))
	q := g.data([]int{starts[sequences] + pick(g, 0, 0, 3), keyHeads * pick(g, 1, 2, 3, 4, 8), depth}, finite...)
	k := g.dataOf(cache, []int{count, slots, keyHeads, depth}, standard)
	v := g.dataOf(cache, []int{count, slots, keyHeads, pick(g, depth, depth, g.between(1, 40))}, finite...)
	pages := g.pageTable(lengths, most, k, v)

	bad := g.wantsBadData()
	if bad {
		switch b := g.IntN(sequences); {
		case lengths[b] > 0 && g.oneIn(2):
			pages[b*most+g.IntN(lengths[b])/slots] = pick(g, -1, count, math.MaxInt32)
		case g.oneIn(2):
			lengths[b] = pick(g, -1, most*slots+1, math.MaxInt32)
		default:
			starts[b+1] = pick(g, starts[b]-1, q.shape[0]+1, math.MaxInt32)
		}
	}
	index, a := g.indexType(), attrs{"causal": !g.oneIn(3)}
	if g.oneIn(3) {
		a["scale"] = pick(g, 0.5, 0.03, 0, -0.25)
	}
	c := callOf(a, q, k, v, vector(index, pages), vector(index, starts), vector(index, lengths))
	c.inputs[3].shape, c.badData = []int{sequences, most}, bad
	return c
}

// pageTable gives each sequence pages in any order. It puts nonsense in the other entries, and NaN in the caches' unused slots.
func (g *generator) pageTable(lengths []int, most int, caches ...*array) []int {
	count, slots := caches[0].shape[0], caches[0].shape[1]
	pages, used := g.Perm(count)[:len(lengths)*most], make([]bool, count*slots)
	for b, length := range lengths {
		for j := range length {
			used[pages[b*most+j/slots]*slots+j%slots] = true
		}
		for m := numeric.CeilDiv(length, slots); m < most; m++ {
			pages[b*most+m] = pick(g, -1, 0, count, math.MaxInt32)
		}
	}
	for _, cache := range caches {
		cache.fixed = true
		for i := range cache.len() {
			if !used[i/(cache.len()/len(used))] {
				cache.setFloat(i, math.NaN())
			}
		}
	}
	return pages
}

// pagedSlack is attentionSlack. Beside a half q, a kernel may also round q, k and v to one half type.
func pagedSlack(t *trial) []float64 {
	rounding := halfRounding(t.dtype)
	if cache := t.inputs[1].dtype; rounding > 0 && cache != t.dtype {
		rounding = 4 * max(rounding, halfRounding(cache))
	}
	return slackOverKeys(t, t.inputs[3].shape[1]*t.inputs[1].shape[1], rounding)
}
