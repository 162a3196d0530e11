package reduce

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// Totals can overflow or underflow although the result is in range. A line whose totals show this is computed again by a
// redo: a second plan that works in float64, on scaled values if the input is float64 too. Other lines keep the bits of the
// usual path.

func (p *plan) isRedo() bool { return p.divisor != 0 }

func (p *plan) mayRedo() bool { return !p.isRedo() && tensor.FloatTypes.Has(p.lane) }

// get returns line i's value in an array of float lanes.
func (w *worker) get(array unsafe.Pointer, i int) float64 {
	if w.lane == tensor.F32 {
		return float64(*(*float32)(unsafe.Add(array, 4*i)))
	}
	return *(*float64)(unsafe.Add(array, 8*i))
}

func (w *worker) set(array unsafe.Pointer, i int, value float64) {
	if w.lane == tensor.F32 {
		*(*float32)(unsafe.Add(array, 4*i)) = float32(value)
	} else {
		*(*float64)(unsafe.Add(array, 8*i)) = value
	}
}

// surelyFinite is a quick test of a value for each line. It can fail if they are merely large.
func (w *worker) surelyFinite(array unsafe.Pointer) bool {
	const fewLines = 8 // a vector load would stall on values that were just stored one by one
	if w.panel.count > fewLines {
		return w.finite.Passes(w.tier, w.lane, array, w.panel.count)
	}
	sum := 0.0
	for i := range w.panel.count {
		sum += w.get(array, i)
	}
	return numeric.IsFinite(sum)
}

// redoSums replaces the sums or means that are not finite. restore undoes the division of the input.
func (w *worker) redoSums(results unsafe.Pointer, restore func(result, divisor float64) float64) {
	if !w.mayRedo() || w.surelyFinite(results) {
		return
	}
	divisor := 1.0
	if w.stored == tensor.F64 {
		divisor = numeric.Headroom(w.length)
	}
	for i, redone := range w.redoPanel(w.op, divisor) {
		if !numeric.IsFinite(w.get(results, i)) {
			w.set(results, i, restore(redone, divisor))
		}
	}
}

// redoProducts replaces the products that are zero or not finite.
func (w *worker) redoProducts(products unsafe.Pointer) {
	if !w.mayRedo() {
		return
	}
	var redone []float64
	for i := range w.panel.count {
		if product := w.get(products, i); product == 0 || !numeric.IsFinite(product) {
			if redone == nil {
				redone = w.redoPanel(w.op, 1)
			}
			w.set(products, i, redone[i])
		}
	}
}

// redoPanel returns the results of a fold for each line of the current panel.
func (w *worker) redoPanel(op *Op, divisor float64) []float64 {
	r, results := w.newRedo(op, divisor), unsafe.Pointer(w.push()) // both halves together have room for them
	k := &r.kept
	r.data[result], k.Offsets[result], k.Shape[k.axis] = results, 0, w.panel.length
	for axis, stride := k.Rank-1, 1; axis >= 0; axis-- {
		if axis < k.axis {
			k.Shape[axis] = 1
		}
		k.Strides[result][axis], stride = stride, stride*k.Shape[axis]
	}
	r.runRedo()
	return unsafe.Slice((*float64)(results), w.panel.count)
}

// newRedo returns a worker with a copy of w's plan, whose kept axes start at the current panel.
func (w *worker) newRedo(op *Op, divisor float64) *worker {
	r := newWorker(nil)
	r.own = *w.plan
	r.op, r.divisor, r.kept.Offsets = op, divisor, w.panel.offsets
	return r
}

func (w *worker) runRedo() {
	w.lines = w.kept.Len()
	w.cut()
	w.runPlan()
	w.release()
}

// Between these, the variance plus epsilon is finite, and squares that underflowed do not matter to it.
const leastVariance, greatestVariance = 0x1p-100, 0x1p127

// normInRange reports whether the usual path gives the norm of line i.
func (w *worker) normInRange(i int) bool {
	variance := w.get(w.tile.Given[squares], i)/float64(w.length) + w.epsilon
	if w.lane == tensor.F64 {
		return 0x1p-990 <= variance && variance <= math.MaxFloat64
	}
	return leastVariance <= variance && variance <= greatestVariance
}

// finishNorm makes a norm's last sweep, and redoes the lines that are out of range.
func (w *worker) finishNorm(s sweep) {
	good := 0
	// A finite sum of squares is in range, unless epsilon is extreme.
	if w.isRedo() || leastVariance <= w.epsilon && w.epsilon <= 1 && w.surelyFinite(w.tile.Given[squares]) {
		good = w.panel.count
	}
	for good < w.panel.count && w.normInRange(good) {
		good++
	}
	if good == w.panel.count {
		w.sweep(s)
		return
	}
	s.visit = normalizeLinesInRange
	w.sweep(s)
	var highest, lowest []float64
	if w.stored == tensor.F64 {
		highest, lowest = w.redoPanel(&Max, 1), w.redoPanel(&Min, 1)
	}
	for i := good; i < w.panel.count; i++ {
		if w.normInRange(i) {
			continue
		}
		r := w.newRedo(w.op, 1)
		if highest != nil {
			r.divisor, r.epsilon = numeric.NormDivisor(max(highest[i], -lowest[i]), w.epsilon)
		}
		r.kept.narrowTo(i)
		r.runRedo()
	}
}

// normalizeLinesInRange is applyNorm for those lines alone. The redo needs the others' input, which may be the destination.
func normalizeLinesInRange(w *worker, pass *simd.Pass) {
	w.fetchWeights()
	w.fetch()
	t := &w.tile
	t.Dst = w.block(result)
	whole := *t
	for first, end := 0, 0; first < whole.Lines; first = end + 1 {
		for end = first; end < whole.Lines && w.normInRange(end); {
			end++
		}
		if end == first {
			continue
		}
		t.Src.Data, t.Dst.Data, t.Lines = unsafe.Add(t.Src.Data, first*t.Src.Line), unsafe.Add(t.Dst.Data, first*t.Dst.Line), end-first
		for k, given := range t.Given {
			if given != nil {
				t.Given[k] = unsafe.Add(given, first*w.size)
			}
		}
		w.apply(pass)
		*t = whole
	}
	w.flush()
}
