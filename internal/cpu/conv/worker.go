package conv

import (
	"iter"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simdreduce "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// A worker runs tasks of a plan on one thread.
type worker struct {
	*plan
	planUse int
	tile
	piece        piece
	following    task // the one that is likely to come next
	vectors      int  // in a row of totals
	denseWeights bool

	staged, totals, weights, starts, divisors buffer
	laterTotals                               []buffer // of the second half of a pairwise sum, at each level

	// These are passed to assembly. As local variables they would escape to the heap at each call.
	microkernel simd.Microkernel
	box         simd.Box
	stencil     simd.Stencil
	finite      simdreduce.FiniteCheck
}

// A tile is some outputs of some images.
type tile struct{ batch, down, across span }

// A task applies some filters of some groups to a tile.
type task struct {
	tile
	groups, filters span
}

// task returns the task of an index. After the last comes the first again.
func (p *plan) task(index int) (t task) {
	t.filters, t.groups = p.filters.next(&index), p.groups.next(&index)
	t.across, t.down, t.batch = p.columns.bands.next(&index), p.rows.bands.next(&index), p.images.next(&index)
	return t
}

var workers = sync.Pool{New: func() any { return new(worker) }}

func (p *plan) runTasks(lo, hi int) {
	w := workers.Get().(*worker)
	if w.plan != p || w.planUse != p.use {
		w.begin(p)
	}
	for t, next := range withNext(lo, hi, p.task) {
		if w.moveTo(t.tile); p.depthwise() {
			w.applyDepthwise(t.groups)
		} else {
			w.following = next
			w.apply(t.groups, t.filters)
		}
	}
	w.release()
}

// withNext yields each task from lo to hi, together with the next one, whose memory it can prefetch.
func withNext[T any](lo, hi int, task func(index int) T) iter.Seq2[T, T] {
	return func(yield func(T, T) bool) {
		for t := task(lo); lo < hi; lo++ {
			next := task(lo + 1)
			if !yield(t, next) {
				return
			}
			t = next
		}
	}
}

// borrowWorker returns a worker that has no plan, for its buffers.
func borrowWorker() *worker {
	w := workers.Get().(*worker)
	w.plan = nil
	return w
}

func (w *worker) release() {
	w.microkernel, w.box, w.stencil = simd.Microkernel{}, simd.Box{}, simd.Stencil{} // the pool must not keep operands alive
	workers.Put(w)
}

func (w *worker) begin(p *plan) {
	w.plan, w.planUse, w.tile, w.denseWeights = p, p.use, tile{}, p.Weights.denseFrom(1)
	w.staged.reserve(w.stagedBytes())
	rows := max(simd.MaxRows, p.groups.size)
	if p.pieces > 1 {
		w.totals.reserve(p.filters.size * p.sumsRowBytes)
	} else {
		w.totals.reserve(budget.finished + rows*p.sumsRowBytes)
	}
	w.starts.reserve(rows * p.laneSize)
	w.fillWithPadding(&w.starts, rows*p.laneSize)
}

// stagedBytes has room for a channel even if there is none, since a microkernel's pointer still walks along it.
func (p *plan) stagedBytes() int {
	return p.groups.size*max(p.channels.size, 1)*p.channelBytes + cacheLine
}

// moveTo makes t the current tile. Staging never overwrites the padding, so it is filled only for a new shape of tile.
func (w *worker) moveTo(t tile) {
	same := t.down == w.down && t.across == w.across && t.batch.count == w.batch.count
	if w.tile = t; same {
		return
	}
	w.vectors = numeric.CeilDiv((t.down.count-1)*w.pitch+(t.batch.count-1)*w.extent+t.across.count, w.lanes)
	w.fillWithPadding(&w.staged, w.stagedBytes())
	if !w.averages {
		return
	}
	if w.divisors.reserve(w.sumsRowBytes); w.lane == tensor.F32 {
		countPixels[float32](w)
	} else {
		countPixels[float64](w)
	}
}

func (w *worker) destination(image, channel int) simd.Place {
	return w.Dst.place(w.size, w.batch.first+image, channel, w.down.first, w.across.first)
}

// finish turns the totals of some output channels into results, and writes them.
func (w *worker) finish(totals unsafe.Pointer, channels span) {
	op := w.Activation
	if w.averages {
		op = &elementwise.Div
	}
	if op != nil {
		routine := op[w.lane].Routine(w.Tier)
		for i := range channels.count {
			microkernel := unsafe.Add(totals, i*w.sumsRowBytes)
			routine(microkernel, microkernel, w.divisors.data, nil, w.vectors*w.lanes, false)
		}
	}
	for image := range w.batch.count {
		dst, src := w.destination(image, channels.first), w.flat(totals, w.sumsRowBytes, image)
		w.copy(w.DType, w.lane, dst, src, channels.count, w.down.count, w.across.count)
		w.residual.add(&w.Problem, w.batch.first+image, channels, w.down, w.across)
	}
	for i := 0; w.averages && i < channels.count; i++ {
		if means := unsafe.Add(totals, i*w.sumsRowBytes); w.lane == tensor.F32 {
			redoOverflows(w, elements[float32](means, w.vectors*w.lanes), channels.first+i)
		} else {
			redoOverflows(w, elements[float64](means, w.vectors*w.lanes), channels.first+i)
		}
	}
}
