package reduce

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/cpu/movement"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// These give one value of the input's dtype for each line.
var (
	Sum  = Op{panel: func(w *worker) { w.fold(&simd.Sum) }, folds: true, wraps: true, short: 2, cost: 1}
	Prod = Op{panel: func(w *worker) { w.fold(&simd.Prod) }, folds: true, short: 16, cost: 1}
	Max  = Op{panel: func(w *worker) { w.fold(&simd.Max) }, folds: true, wraps: true, short: 2, cost: 1}
	Min  = Op{panel: func(w *worker) { w.fold(&simd.Min) }, folds: true, wraps: true, short: 2, cost: 1}
	Mean = Op{panel: (*worker).mean, folds: true, short: 2, cost: 1}
)

// These give an int64 for each line of one axis.
var (
	ArgMax = Op{panel: func(w *worker) { w.search(&simd.ArgMax, &simd.MergeArgMax, &simd.Max) }, ordered: true, indexes: true, short: 48, cost: 2}
	ArgMin = Op{panel: func(w *worker) { w.search(&simd.ArgMin, &simd.MergeArgMin, &simd.Min) }, ordered: true, indexes: true, short: 48, cost: 2}
)

// CumSum gives the running sums along one axis.
var CumSum = Op{panel: (*worker).scan, ordered: true, maps: true, short: 8, cost: 3}

// total reads the current panel with a pass that merges its own totals.
func (w *worker) total(pass *simd.Pass) *totals {
	visit := read
	switch {
	case w.abreast > 1:
		visit = readAbreast
	case w.streamed && w.across:
		visit = readRowsAsStreams
	case w.streamed:
		visit = readAsStreams
	}
	return w.sweep(sweep{visit: visit, pass: pass, merge: pass})
}

func (w *worker) fold(pass *simd.Pass) { w.deliver(w.total(pass).at(0), w.lane, w.stored) }

func (w *worker) mean() {
	sums, t := w.total(&simd.Sum).at(0), &w.overTotals
	t.Src = simd.Block{Data: sums, Step: w.size}
	t.Dst, t.Lines, t.Length, t.Count = t.Src, 1, w.panel.count, w.tile.Count
	simd.Divide.Run(w.tier, w.lane, false, t)
	w.deliver(sums, w.lane, w.stored)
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
	w.deliver(w.sweep(sweep{visit: read, pass: pass, merge: merge}).at(1), positionType, tensor.I64)
}

// searchBytes finds each line's extreme and then its place, which is faster than widening bytes to hold positions.
func (w *worker) searchBytes(extreme *simd.Pass) {
	values, positions := unsafe.Slice((*byte)(w.total(extreme).at(0)), w.panel.count), w.push()
	for i, value := range values {
		line := unsafe.Add(w.data[source], w.panel.offsets[source]+w.reduced.Offsets[source]+i*w.kept.step(source))
		positions[0][i] = uint64(bytes.IndexByte(unsafe.Slice((*byte)(line), w.length), value))
	}
	w.deliver(positions.at(0), tensor.I64, tensor.I64)
}

func (w *worker) scan() {
	s := sweep{visit: rewrite, pass: &simd.Scan, merge: &simd.Sum, scans: true}
	before := w.push()
	clear(w.words(before, 0))
	if w.parts == 1 {
		w.tile.Given[0] = before.at(0)
		w.sweep(s)
		return
	}
	// Each part starts from the sum of those before it, which takes a sweep of its own.
	w.sweepParts(sweep{visit: read, pass: &simd.Sum, merge: &simd.Sum})
	own := w.push()
	for _, part := range w.partTotal[:w.parts] {
		w.copyTotal(own, part, 0)
		w.copyTotal(part, before, 0)
		w.merge(&simd.Sum, before, own)
	}
	w.sweepParts(s)
}

// OfNothing sets dst to what Sum, Prod or Mean gives for x, whose lines are empty.
func (op *Op) OfNothing(dst *Array, x *Input) {
	shape, value := x.Shape, 0.0
	for axis, reduced := range x.Reduced {
		if reduced {
			shape[axis] = 1
		}
	}
	switch op {
	case &Prod:
		value = 1
	case &Mean:
		value = math.NaN()
	}
	w := newWorker(nil)
	w.buffers.tile[0] = math.Float64bits(value)
	element := unsafe.Pointer(&w.buffers.raw)
	elementwise.Cast[x.DType][tensor.F64].Routine(x.Tier)(element, unsafe.Pointer(&w.buffers.tile), nil, nil, 1, false)
	movement.Fill(x.Tier, unsafe.Slice((*byte)(element), x.DType.Size()), shape[:x.Rank], dst.Data, dst.Strides[:x.Rank])
	w.release()
}
