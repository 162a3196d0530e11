package attention

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/attention"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// A panel is a group of queries that go through the keys together.
type panel[T float] struct {
	region
	state[T]
	scaled []T  // the queries times queryScale
	masked bool // whether it has seen a key that may be hidden from some row
}

// A state is a panel's online softmax over the keys so far.
type state[T float] struct {
	maxima, sums []T // of each row's scores, and of its weights exp(score - maximum)
	weighted     []T // the values, summed with those weights
}

func (p *plan) stateLength() int { return p.Rows * (2 + p.valueRows) }

// stateIn returns the i'th of the states that some memory holds.
func (w *worker[T]) stateIn(memory []T, i int) state[T] {
	memory = memory[i*w.stateLength():][:w.stateLength()]
	return state[T]{memory[:w.Rows], memory[w.Rows : 2*w.Rows], memory[2*w.Rows:]}
}

// begin loads a panel's queries and resets its state.
func (w *worker[T]) begin(p *panel[T]) {
	// The maximum starts finite, so that a masked score's weight is exp(-Inf) = 0. With a maximum of -Inf it would be NaN.
	factors := w.factors.take(w.Rows)
	for i := range factors {
		p.maxima[i], p.sums[i], factors[i] = T(-w.largest()), 0, T(w.queryScale)
	}
	p.masked = false
	clear(p.weighted[:w.layoutOf(p.rows(), w.valueRows).length])
	if w.Unit != nil {
		w.pairQueries(p, factors)
	} else if w.Depth > 0 {
		w.loadQueries(p)
		w.scaleRows(p.scaled, p.rows(), w.Depth, factors)
	}
}

// scaleRows multiplies each row of an array by its factor, by a PV product over no keys.
func (w *worker[T]) scaleRows(array []T, rows, n int, factors []T) {
	if w.Unit != nil {
		simd.ScaleWide[w.Tier](address(array), address(factors), n, w.layoutOf(rows, n).pitch)
		return
	}
	w.PV(address(array), address(array), address(array), address(factors), 0, n, 0, rows, w.layoutOf(rows, n).pitch, 0)
}

// attendBlock takes a block of keys into a panel's state.
func (w *worker[T]) attendBlock(p *panel[T], b *block, checksValues bool) {
	count := min(b.count, w.visible(p.query+p.queries-1)-b.first)
	if count <= 0 {
		return
	}
	effect, count := w.maskEffect(&p.region, b.first, count)
	if effect == masksAll {
		return
	}
	if !b.fetched {
		w.fetch(&p.region, b)
	}
	rows := p.rows()
	l := w.scoresOf(rows, count)
	scores := w.score(p, b, l, count)
	if effect == changesSome {
		w.applyMask(scores, l, &p.region, b.first, count)
	}
	w.maskCausal(scores, l, &p.region, b.first, count)
	masked := effect == changesSome || w.visible(p.query) < b.first+count || w.Unit != nil && count < b.count // a unit reads past count
	if p.masked = p.masked || masked; masked && checksValues {
		w.pvWithFiniteValues(p, b.values, scores, l, count)
		return
	}
	w.toWeights(p, scores, l, count)
	w.addValues(p, b.factor, scores, l, count)
	b.keys.ahead, b.factor.ahead = 0, 0 // once is enough
}

// score returns the scaled products of a panel's queries with some keys of a block.
func (w *worker[T]) score(p *panel[T], b *block, l layout, count int) []T {
	if w.Unit != nil {
		return w.scoreOnUnit(p, b.keys, l, count)
	}
	scores := w.scores.take(l.length)
	if w.Depth <= w.passDepth {
		w.Score(address(scores), b.keys.data, address(p.scaled), nil, count, w.Depth, b.keys.stride, p.rows(), l.pitch, b.keys.ahead)
	} else {
		w.scorePairwise(scores, p, b.keys, count, 0, w.Depth, 0)
	}
	multiply(scores, T(w.scoreScale))
	return scores
}

// addValues rescales a panel's weighted sums, and adds some values times their weights.
func (w *worker[T]) addValues(p *panel[T], values matrix, weights []T, l layout, count int) {
	if w.Unit != nil {
		w.addValuesOnUnit(p, values, l, count)
		return
	}
	w.PV(address(p.weighted), values.data, address(weights), address(w.factors), count, w.ValueDepth, values.stride, p.rows(), l.pitch, values.ahead)
}

// toWeights turns scores into weights by a step of the online softmax.
func (w *worker[T]) toWeights(p *panel[T], scores []T, l layout, count int) {
	if w.Unit != nil {
		w.toPairedWeights(p, scores, l, count)
		return
	}
	w.OnlineSoftmax(address(scores), address(p.maxima), address(p.sums), address(w.factors), count, p.rows(), l.pitch)
	if w.headroom != 0 {
		multiply(scores, T(1/w.headroom))
	}
}

func multiply[T float](values []T, factor T) {
	for i := 0; factor != 1 && i < len(values); i++ {
		values[i] *= factor
	}
}

// largest returns the greatest finite T.
func (w *worker[T]) largest() float64 {
	if w.computed() == tensor.F64 {
		return math.MaxFloat64
	}
	return math.MaxFloat32
}

// scorePairwise sets scores to the part of some dot products from lo to hi, in halves if it is too long for one pass.
func (w *worker[T]) scorePairwise(scores []T, p *panel[T], keys matrix, count, lo, hi, level int) {
	if passes := numeric.CeilDiv(hi-lo, w.passDepth); passes > 1 {
		middle, rest := lo+passes/2*w.passDepth, w.laterScores.take(level, len(scores))
		w.scorePairwise(scores, p, keys, count, lo, middle, level+1)
		w.scorePairwise(rest, p, keys, count, middle, hi, level+1)
		elementwise.Add[w.computed()].Routine(w.Tier)(address(scores), address(scores), address(rest), nil, len(scores), false)
		return
	}
	rows, cache := p.rows(), unsafe.Add(keys.data, lo*w.Cache.Size())
	l, queries := w.scoresOf(rows, count), w.layoutOf(rows, w.Depth)
	together := 1 // the kernels take the rows of a narrow panel to be as long as the pass
	if w.wide {
		together = rows
	}
	for i := 0; i < rows; i += together {
		w.Score(address(scores[i*l.row:]), cache, address(p.scaled[i*queries.row+lo*queries.step:]), nil, count, hi-lo, keys.stride, together, l.pitch, 0)
	}
}

// finish writes the results of a panel that has seen all its keys.
func (w *worker[T]) finish(r *region, s *state[T]) {
	l := w.layoutOf(r.rows(), w.ValueDepth)
	results := w.normalize(r, s)[:l.length]
	if !w.finite.Passes(w.Tier, w.computed(), address(results), len(results)) {
		w.redoOverflows(r, results)
	}
	w.storeResults(r, results, l)
}

// redoOverflows takes a panel through its keys again, with weights so small that the sums of the values cannot overflow.
// It replaces the results that are finite only then.
func (w *worker[T]) redoOverflows(r *region, results []T) {
	redo, headroom := []panel[T]{{region: *r}}, numeric.Headroom(w.Keys)
	w.headroom = headroom
	w.sweepPairwise(redo, w.redoneState.take(w.stateLength()), 0, w.visible(r.query+r.queries-1), 0)
	w.headroom = 0
	for i, redone := range w.normalize(r, &redo[0].state)[:len(results)] {
		if !numeric.IsFinite(results[i]) && numeric.IsFinite(redone) {
			results[i] = T(numeric.RestoreMean(float64(redone), headroom, w.largest()))
		}
	}
}

// normalize divides the weighted sums of the values by the sums of the weights, and returns them.
func (w *worker[T]) normalize(r *region, s *state[T]) []T {
	factors := w.factors.take(w.Rows)
	for i, sum := range s.sums[:r.rows()] {
		if factors[i] = 0; sum != 0 {
			factors[i] = 1 / sum
		}
	}
	w.scaleRows(s.weighted, r.rows(), w.ValueDepth, factors)
	return s.weighted
}

// mergeParts combines the states of each panel's parts, in order, and finishes the panel.
func (w *worker[T]) mergeParts() {
	for unit := range w.units() {
		r, part := w.locate(unit)
		if part > 0 {
			continue
		}
		total := w.stateIn(w.partials, unit)
		for part = 1; part < w.parts; part++ {
			total.merge(w.stateIn(w.partials, unit+part*w.KeyHeads*w.panels), r.rows(), w.ValueDepth, w.layoutOf(r.rows(), w.ValueDepth))
		}
		w.finish(&r, &total)
	}
}

// merge takes into s the state of the same rows over other keys.
func (s *state[T]) merge(other state[T], rows, n int, l layout) {
	for i := range rows {
		maximum := max(s.maxima[i], other.maxima[i])
		ours, theirs := T(math.Exp(float64(s.maxima[i]-maximum))), T(math.Exp(float64(other.maxima[i]-maximum)))
		s.maxima[i], s.sums[i] = maximum, s.sums[i]*ours+other.sums[i]*theirs
		for x := range n {
			at := i*l.row + x*l.step
			s.weighted[at] = s.weighted[at]*ours + other.weighted[at]*theirs
		}
	}
}
