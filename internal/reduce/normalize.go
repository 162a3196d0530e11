package reduce

import (
	"unsafe"

	"github.com/tenon/tenon/internal/simd/fold"
	"github.com/tenon/tenon/internal/simd/vmath"
)

// These give a value for each element of an array of floats. The norms take weights.
var (
	Softmax    = Op{panel: (*worker).softmax, maps: true, short: 32, cost: 6}
	LogSoftmax = Op{panel: (*worker).logSoftmax, maps: true, short: 32, cost: 6}
	LayerNorm  = Op{panel: (*worker).layerNorm, maps: true, short: 32, cost: 4}
	RMSNorm    = Op{panel: (*worker).rmsNorm, maps: true, short: 16, cost: 3}
)

func (w *worker) softmax() {
	peaks := w.total(&fold.Peak)
	w.tile.Given[0] = peaks.at(0)
	// The exponentials wait for their sum in the result, or in the buffer if that holds the whole line.
	// Otherwise they are computed again, since the result might round them.
	if w.direct[result] || w.reduced.boxes == 1 {
		w.tile.Given[0] = w.sweep(sweep{visit: park, pass: &fold.Exp, merge: &fold.Sum}).at(0)
		w.sweep(sweep{visit: finishParked, pass: &fold.Share})
		return
	}
	w.tile.Given[1] = w.sweep(sweep{visit: park, pass: &fold.Exp, merge: &fold.Sum}).at(0)
	w.sweep(sweep{visit: redoAndFinish, pass: &fold.Share})
}

// park applies a pass and leaves what it writes where the result's tile is made.
func park(w *worker, pass *fold.Pass) {
	w.fetch()
	w.tile.Dst = w.block(result)
	w.apply(pass)
	w.staged = false
}

func finishParked(w *worker, pass *fold.Pass) {
	w.tile.Src, w.tile.Ahead = w.block(result), 0
	w.produce(pass)
}

// redoAndFinish has the peaks in Given[0] and the sums in Given[1].
func redoAndFinish(w *worker, pass *fold.Pass) {
	given := &w.tile.Given
	w.tile.Resume = 0
	park(w, &fold.Exp)
	given[0], given[1] = given[1], given[0]
	finishParked(w, pass)
	given[0], given[1] = given[1], given[0]
}

func (w *worker) logSoftmax() {
	w.tile.Given[0] = w.total(&fold.Peak).at(0)
	sums := w.sweep(sweep{visit: discard, pass: &fold.Exp, merge: &fold.Sum}).at(0)
	vmath.Log[w.lane].Routine(w.tier)(sums, sums, nil, nil, w.panel.count, false)
	w.tile.Given[1] = sums
	w.sweep(sweep{visit: rewrite, pass: &fold.Shift})
}

// discard applies a pass for its totals alone.
func discard(w *worker, pass *fold.Pass) {
	w.fetch()
	w.tile.Dst = w.stagingBlock()
	w.tile.Dst.Data = unsafe.Pointer(&w.buffers.raw)
	w.apply(pass)
}

// layerNorm measures deviations from the mean as it was rounded, and then corrects them for that rounding.
func (w *worker) layerNorm() {
	w.tile.Given[0] = w.total(&fold.Sum).at(0)
	deviations := w.sweep(sweep{visit: read, pass: &fold.Deviations, merge: &fold.MergeDeviations})
	w.tile.Given[1], w.tile.Given[2] = deviations.at(0), deviations.at(1)
	pass := &fold.Standardize
	if w.data[biases] != nil {
		pass = &fold.StandardizeBiased
	}
	w.sweep(sweep{visit: weigh, pass: pass})
}

func (w *worker) rmsNorm() {
	w.tile.Given[0] = w.sweep(sweep{visit: read, pass: &fold.Squares, merge: &fold.Sum}).at(0)
	w.sweep(sweep{visit: weigh, pass: &fold.Rescale})
}

func weigh(w *worker, pass *fold.Pass) {
	w.fetchWeights()
	rewrite(w, pass)
}
