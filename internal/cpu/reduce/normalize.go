package reduce

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/reduce"
)

// These give a value for each element of an array of floats. The norms take weights.
var (
	Softmax    = Op{panel: (*worker).softmax, maps: true, short: 32, cost: 6}
	LogSoftmax = Op{panel: (*worker).logSoftmax, maps: true, short: 32, cost: 6}
	LayerNorm  = Op{panel: (*worker).layerNorm, maps: true, centres: true, short: 32, cost: 4}
	RMSNorm    = Op{panel: (*worker).rmsNorm, maps: true, short: 16, cost: 3}
)

// mostSavedBytes is the most bytes that a panel's exponentials can take outside the result. Tests lower it.
var mostSavedBytes = 1 << 20

// softmax saves the exponentials until their sum is known: in the result if that does not round them, or else in
// a buffer. If they are too many for that, it computes them twice.
func (w *worker) softmax() {
	w.tile.Given[0], w.expBuffer = w.total(&simd.FastMax).at(0), nil
	if !w.direct[result] || w.held != w.lane {
		bytes := costOf(w.reduced.boxes, w.tileRoom())
		if bytes > mostSavedBytes {
			w.tile.Given[1] = w.sweep(sweep{visit: discard, pass: &simd.Exp, merge: &simd.Sum, prefetch: prefetchNextSource}).at(0)
			w.sweep(sweep{visit: recomputeAndNormalize, pass: &simd.Normalize})
			return
		}
		w.savedExps = slices.Grow(w.savedExps[:0], bytes/8+1)[:1]
		w.expBuffer = unsafe.Pointer(&w.savedExps[0])
	}
	w.tile.Given[0] = w.sweep(sweep{visit: saveExps, pass: &simd.Exp, merge: &simd.Sum, prefetch: prefetchNextSource}).at(0)
	w.sweep(sweep{visit: normalizeExps, pass: &simd.Normalize})
}

func (w *worker) expBlock() simd.Block {
	if w.expBuffer == nil {
		return w.block(result)
	}
	return w.denseBlock(unsafe.Add(w.expBuffer, w.segmentIndex*w.tileRoom()), w.size)
}

func saveExps(w *worker, pass *simd.Pass) {
	w.tile.Dst = w.expBlock()
	read(w, pass)
}

func normalizeExps(w *worker, pass *simd.Pass) {
	w.tile.Src, w.tile.Ahead = w.expBlock(), 0
	w.produce(pass)
}

// discard applies a pass only for its totals, and throws away the elements that it writes.
func discard(w *worker, pass *simd.Pass) {
	w.tile.Dst = w.denseBlock(unsafe.Pointer(&w.buffers.raw), w.size)
	read(w, pass)
}

// recomputeAndNormalize has the maxima in Given[0] and the sums in Given[1].
func recomputeAndNormalize(w *worker, pass *simd.Pass) {
	t := &w.tile
	maxima := t.Given[0]
	discard(w, &simd.Exp)
	t.Src, t.Given[0] = t.Dst, t.Given[1]
	w.produce(pass)
	t.Given[0] = maxima
}

func (w *worker) logSoftmax() {
	w.tile.Given[0] = w.total(&simd.FastMax).at(0)
	sums := w.sweep(sweep{visit: discard, pass: &simd.Exp, merge: &simd.Sum, prefetch: prefetchNextSource}).at(0)
	elementwise.Log[w.lane].Routine(w.tier)(sums, sums, nil, nil, w.panel.count, false)
	w.tile.Given[1] = sums
	w.sweep(sweep{visit: rewrite, pass: &simd.Shift, prefetch: prefetchNextResult})
}

// squares is the index in Given of a norm's sums of squares.
const squares = 2

// deviations totals each line's differences from Given[0]/length, and their squares.
func (w *worker) deviations(prefetch prefetchPlan) *totals {
	return w.sweep(sweep{visit: read, pass: &simd.Deviations, merge: &simd.MergeDeviations, prefetch: prefetch})
}

// centre returns each line's deviations from an origin, and leaves that times the length in Given[0]. Zero serves a line
// whose mean is within a standard deviation of it, and saves a pass. Any other line is measured from its rounded mean.
func (w *worker) centre() *totals {
	const shortestFromZero = 128 // testing a shorter line costs more than the pass
	if w.length < shortestFromZero {
		w.tile.Given[0] = w.sweep(sweep{visit: read, pass: &simd.Sum, merge: &simd.Sum, prefetch: prefetchNothing}).at(0)
		return w.deviations(prefetchNextResult)
	}
	origins, prefetch := w.push(), prefetchNextResult
	if w.reduced.boxes > 1 { // nothing has fetched a long line
		prefetch = prefetchOwnSource
	}
	clear(w.words(origins, 0))
	w.tile.Given[0] = origins.at(0)
	moments := w.sweep(sweep{visit: read, pass: &simd.Moments, merge: &simd.MergeDeviations, prefetch: prefetch})
	again, length := false, float64(w.length)
	for i := range w.panel.count {
		if sum := w.get(moments.at(0), i); !(sum*(sum/length) < w.get(moments.at(1), i)/2) {
			w.set(origins.at(0), i, sum)
			again = true
		}
	}
	if again {
		return w.deviations(prefetchNothing)
	}
	return moments
}

// layerNorm corrects the deviations for their own mean, which is the origin's distance from the true one.
func (w *worker) layerNorm() {
	deviations := w.centre()
	w.tile.Given[1], w.tile.Given[squares] = deviations.at(0), deviations.at(1)
	pass := &simd.Standardize
	if w.hasEvenWeights() {
		pass = &simd.StandardizeEvenly
	} else if w.data[biases] != nil {
		pass = &simd.StandardizeBiased
	}
	w.finishNorm(sweep{visit: applyNorm, pass: pass, prefetch: prefetchNextSource})
}

func (w *worker) rmsNorm() {
	w.tile.Given[0] = w.sweep(sweep{visit: read, pass: &simd.Squares, merge: &simd.Sum}).at(0)
	w.tile.Given[squares] = w.tile.Given[0]
	w.finishNorm(sweep{visit: applyNorm, pass: &simd.Rescale, prefetch: prefetchNextSource})
}

func applyNorm(w *worker, pass *simd.Pass) {
	w.fetchWeights()
	rewrite(w, pass)
}
