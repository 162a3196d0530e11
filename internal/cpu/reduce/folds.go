package reduce

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/movement"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// These give one value for each line. It has the input's dtype, except that Sum and Prod widen bools and integers to 64 bits.
var (
	Sum  = Op{panel: (*worker).sum, folds: true, narrow: true, widens: true, short: 2, cost: 1}
	Prod = Op{panel: (*worker).prod, folds: true, widens: true, short: 16, cost: 1}
	Max  = Op{panel: func(w *worker) { w.fold(&simd.Max) }, folds: true, narrow: true, short: 2, cost: 1}
	Min  = Op{panel: func(w *worker) { w.fold(&simd.Min) }, folds: true, narrow: true, short: 2, cost: 1}
	Mean = Op{panel: (*worker).mean, folds: true, short: 2, cost: 1}
)

// These are Max and Min for bools, which also take empty lines.
var (
	Any = Max
	All = Min
)

// These give an int64 for each line of one axis.
var (
	ArgMax = Op{panel: func(w *worker) { w.search(&simd.ArgMax, &simd.MergeArgMax, &simd.Max) }, ordered: true, indexes: true, short: 48, cost: 2}
	ArgMin = Op{panel: func(w *worker) { w.search(&simd.ArgMin, &simd.MergeArgMin, &simd.Min) }, ordered: true, indexes: true, short: 48, cost: 2}
)

// total reads the current panel with a pass that merges its own totals.
func (w *worker) total(pass *simd.Pass) *totals {
	visit := read
	switch {
	case w.rowsPerVector > 1:
		visit = readSlabs
	case w.streamed && w.across:
		visit = readRowsAsStreams
	case w.streamed && !w.sumsNarrowIntegers(): // which is much faster along than across
		visit = readAsStreams
	}
	return w.sweep(sweep{visit: visit, pass: pass, merge: pass})
}

func (w *worker) fold(pass *simd.Pass) { w.writeResults(w.total(pass).at(0), w.lane, w.output) }

func (w *worker) sum() {
	sums := w.total(&simd.Sum).at(0)
	w.redoSums(sums, func(sum, divisor float64) float64 { return sum * divisor })
	w.writeResults(sums, w.lane, w.output)
}

func (w *worker) mean() {
	means := w.total(&simd.Sum).at(0)
	w.divide(means, w.panel.count, float64(w.length))
	w.redoSums(means, func(mean, divisor float64) float64 { return numeric.RestoreMean(mean, divisor, math.MaxFloat64) })
	w.writeResults(means, w.lane, w.output)
}

// divide divides n lanes in place.
func (w *worker) divide(data unsafe.Pointer, n int, divisor float64) {
	t := &w.overTotals
	t.Src = simd.Block{Data: data, Step: w.size}
	t.Dst, t.Lines, t.Length, t.Count = t.Src, 1, n, simd.ScalarOf(divisor)
	simd.Divide.Run(w.tier, w.lane, false, t)
}

func (w *worker) prod() {
	if !w.isRedo() {
		products := w.total(&simd.Prod).at(0)
		w.redoProducts(products)
		w.writeResults(products, w.lane, w.output)
		return
	}
	split := w.sweep(sweep{visit: read, pass: &simd.SplitProd, merge: &simd.MergeSplitProd})
	for i := range w.panel.count {
		w.set(split.at(0), i, numeric.Ldexp(w.get(split.at(0), i), w.get(split.at(1), i)))
	}
	w.writeResults(split.at(0), w.lane, w.output)
}

func (w *worker) search(pass, merge, extreme *simd.Pass) {
	if w.size == 1 {
		w.searchBytes(extreme)
		return
	}
	positionType := tensor.I64
	if w.size == 4 {
		positionType = tensor.I32
	}
	w.writeResults(w.sweep(sweep{visit: read, pass: pass, merge: merge}).at(1), positionType, tensor.I64)
}

// searchBytes finds each line's extreme and then its place, which is faster than widening bytes to hold positions.
func (w *worker) searchBytes(extreme *simd.Pass) {
	values, positions := unsafe.Slice((*byte)(w.total(extreme).at(0)), w.panel.count), w.push()
	for i, value := range values {
		line := unsafe.Add(w.data[source], w.panel.offsets[source]+w.reduced.Offsets[source]+i*w.kept.step(source))
		positions[0][i] = uint64(bytes.IndexByte(unsafe.Slice((*byte)(line), w.length), value))
	}
	w.writeResults(positions.at(0), tensor.I64, tensor.I64)
}

// OfNothing sets dst to what Sum, Prod, Mean, Any or All gives for x, whose lines are empty.
func (op *Op) OfNothing(dst *Array, x *Input) {
	shape, value := x.Shape, 0.0
	for axis, reduced := range x.Reduced {
		if reduced {
			shape[axis] = 1
		}
	}
	switch op {
	case &Prod, &All:
		value = 1
	case &Mean:
		value = math.NaN()
	}
	w := newWorker(nil)
	w.buffers.tile[0] = math.Float64bits(value)
	element := unsafe.Pointer(&w.buffers.raw)
	dt := op.outputType(x.DType)
	elementwise.Cast[dt][tensor.F64].Routine(x.Tier)(element, unsafe.Pointer(&w.buffers.tile), nil, nil, 1, false)
	movement.Fill(x.Tier, unsafe.Slice((*byte)(element), dt.Size()), shape[:x.Rank], dst.Data, dst.Strides[:x.Rank])
	w.release()
}
