package attention

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	cpumovement "github.com/tenon/tenon/internal/cpu/movement"
	simd "github.com/tenon/tenon/internal/simd/attention"
	matrixunit "github.com/tenon/tenon/internal/simd/matrix"
	simdmovement "github.com/tenon/tenon/internal/simd/movement"
	"github.com/tenon/tenon/tensor"
)

// On a matrix unit, a wide panel is the right factor of both products, with two elements of a query in each word.
// The left factors are a block's keys and the transpose of its values, which are staged once for a bundle.
// T is then float32, and also serves as a word.

const half, word = matrixunit.Half, matrixunit.Word

const (
	unitBlock = 128 // keys
	unitRows  = 24  // the least queries in a panel
)

type unitScratch[T float] struct {
	tile                       matrixunit.Tile
	keys, values, finiteValues buffer[T]
	weights                    buffer[T] // in pairs
	uniform                    buffer[T] // one factor in every lane
}

// prepareUnit changes a plan for its unit, or drops the unit if it would not gain.
func (p *plan) prepareUnit() {
	const mostDepth, leastDepth = 1024, 8
	u := p.Unit
	if u == nil || !p.wide || p.CacheType != tensor.BF16 || p.Depth < leastDepth || max(p.Depth, p.ValueDepth) > mostDepth {
		p.Unit = nil
		return
	}
	p.Lanes, p.Cache, p.block = max(p.Lanes, u.NR), tensor.BF16, unitBlock
	if u.HasTiles { // which are slow to start, and make staging a larger share of the work
		p.block, p.bundleRoom = 2*p.block, 4*p.bundleRoom
	}
	p.Rows, p.valueRows = numeric.RoundUp(max(u.BlockCols, unitRows), p.Lanes), numeric.RoundUp(p.ValueDepth, u.MR)
	p.span = min(sweepBlocks, u.TotalWords*matrixunit.PerWord/p.block) * p.block
	// Queries stay exact when they take only the scale's sign and a power of two, which leaves no product larger than its score.
	fraction, exponent := math.Frexp(p.queryScale)
	if fraction != 0 {
		p.queryScale, p.scoreScale = math.Ldexp(math.Copysign(0.5, fraction), exponent), p.scoreScale*2*math.Abs(fraction)
	}
}

// queryWords returns how many elements of T a query takes in a panel.
func (p *plan) queryWords() int {
	if p.Unit != nil {
		return p.Unit.Words(p.Depth)
	}
	return p.Depth
}

// pairQueries loads a panel's queries, times their factors.
func (w *worker[T]) pairQueries(p *panel[T], factors []T) {
	words, pitch, n := p.scaled, w.layoutOf(p.rows(), 0).pitch, w.queryWords()*matrixunit.PerWord
	p.scaled = w.converted.take(n * pitch)
	w.loadQueries(p)
	w.scaleRows(p.scaled, p.rows(), w.Depth, factors)
	clear(p.scaled[w.Depth*pitch:])
	simd.PairWide[w.Tier](address(words), address(p.scaled), n, pitch)
	p.scaled = words
}

// paddedHalves returns memory for some rows of n bfloat16, and zeroes it if the unit would read more than those.
func (w *worker[T]) paddedHalves(b *buffer[T], rows, n int) matrix {
	const perLine = simdmovement.Line / word
	height, words := numeric.RoundUp(rows, w.Unit.MR), w.Unit.Words(n)
	stride := words
	if words > 2*perLine { // an odd number of lines spreads the rows over the sets of the cache
		stride = (numeric.CeilDiv(words, perLine) | 1) * perLine
	}
	memory := b.take(height * stride)
	if rows < height || n < words*matrixunit.PerWord {
		clear(memory)
	}
	return matrix{data: address(memory), stride: stride * word}
}

// stageForUnit copies a block's keys and transposes its values, and has the unit prefetch the next block.
func (w *worker[T]) stageForUnit(b *block) {
	tile, steps := &w.onUnit.tile, w.Unit.Steps(b.count, w.Rows, w.queryWords())*w.bundle
	tile.ClearPrefetch()
	tile.Prefetch(uintptr(b.keys.data)+uintptr(b.count*b.keys.stride), b.count, w.Depth*half, b.keys.stride, steps)
	tile.Prefetch(uintptr(b.values.data)+uintptr(b.count*b.values.stride), b.count, w.ValueDepth*half, b.values.stride, steps)

	keys := w.paddedHalves(&w.onUnit.keys, b.count, w.Depth)
	simdmovement.Rows(w.Tier, &simdmovement.Block{Dst: keys.data, DstStep: keys.stride, Src: b.keys.data, SrcStep: b.keys.stride, Count: b.count, Run: w.Depth * half})
	b.keys, b.factor = keys, w.transposed(&w.onUnit.values, b.values, b.count)
}

// transposed returns the transpose of some rows of values.
func (w *worker[T]) transposed(b *buffer[T], values matrix, count int) matrix {
	to := w.paddedHalves(b, w.ValueDepth, count)
	if min(count, w.ValueDepth) >= simdmovement.MinTranspose(half) {
		simdmovement.Transpose(w.Tier, &simdmovement.Block{Dst: to.data, DstStep: to.stride, Src: values.data, SrcStep: values.stride, Count: count, Run: w.ValueDepth * half, Width: half})
	} else {
		cpumovement.Copy(w.Tier, half, []int{count, w.ValueDepth}, to.data, []int{1, to.stride / half}, values.data, []int{values.stride / half, 1})
	}
	return to
}

// multiplyOnUnit sets a wide array to some rows of a matrix times a wide array of words, or adds that to it.
func (w *worker[T]) multiplyOnUnit(dst []T, left matrix, right []T, rows, words, pitch int, adds bool) {
	u, t := w.Unit, &w.onUnit.tile
	t.Rows, t.Cols, t.ARow, t.C, t.CRow = numeric.RoundUp(rows, u.MR), pitch, left.stride, address(dst), pitch*word
	t.BStep, t.BNext = pitch*word, u.NR*word
	for done := 0; done < words; done += u.PassWords {
		t.Depth, t.A, t.B = min(words-done, u.PassWords), unsafe.Add(left.data, done*word), address(right[done*pitch:])
		u.Multiply(t, adds || done > 0)
	}
}

func (w *worker[T]) scoreOnUnit(p *panel[T], keys matrix, l layout, count int) []T {
	scores := w.scores.take(numeric.RoundUp(count, w.Unit.MR) * l.pitch)
	if w.multiplyOnUnit(scores, keys, p.scaled, count, w.queryWords(), l.pitch, false); w.scoreScale != 1 {
		w.scaleAll(scores, l, count, w.scoreScale)
	}
	return scores[:l.length]
}

// scaleAll multiplies some scores of every row by one number.
func (w *worker[T]) scaleAll(scores []T, l layout, count int, factor float64) {
	factors := w.onUnit.uniform.take(l.pitch)
	for i := range factors {
		factors[i] = T(factor)
	}
	simd.ScaleWide[w.Tier](address(scores), address(factors), count, l.pitch)
}

// toPairedWeights is toWeights, but it leaves the weights in the unit's scratch memory.
func (w *worker[T]) toPairedWeights(p *panel[T], scores []T, l layout, count int) {
	even, weights := numeric.RoundUp(count, matrixunit.PerWord), w.onUnit.weights.take(w.Unit.Words(count)*l.pitch)
	scores = scores[:even*l.pitch]
	for i := l.length; i < len(scores); i++ {
		scores[i] = T(math.Inf(-1))
	}
	simd.SoftmaxPairs[w.Tier](address(weights), address(scores), address(p.maxima), address(p.sums), address(w.factors), even, l.pitch)
	clear(weights[len(scores)/matrixunit.PerWord:])
	if w.headroom != 0 {
		w.unpairWeights(scores, l)
		w.scaleAll(scores, l, even, 1/w.headroom)
		simd.PairWide[w.Tier](address(weights), address(scores), even, l.pitch)
	}
}

// unpairWeights copies the weights to where the scores were.
func (w *worker[T]) unpairWeights(scores []T, l layout) {
	for at := range scores {
		key, row := at/l.pitch, at%l.pitch
		pair := (*[matrixunit.PerWord]tensor.BFloat16)(address(w.onUnit.weights[key/matrixunit.PerWord*l.pitch+row:]))
		scores[at] = T(pair[key%matrixunit.PerWord].Float32())
	}
}

func (w *worker[T]) addValuesOnUnit(p *panel[T], values matrix, l layout, count int) {
	w.scaleRows(p.weighted, p.rows(), w.ValueDepth, w.factors)
	w.multiplyOnUnit(p.weighted, values, w.onUnit.weights, w.ValueDepth, w.Unit.Words(count), l.pitch, true)
}
