package reduce

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/reduce"
)

// A worker is the state of one thread in a call. Workers are pooled, so that calls allocate nothing.
type worker struct {
	*plan
	own plan // if this worker leads the call

	panel, segment box
	segmentIndex   int
	tile           simd.Tile
	overTotals     simd.Tile // for passes whose elements are totals
	finite         simd.FiniteCheck
	buffers        *buffers
	staged         bool // whether buffers.tile holds the source's current tile
	prefetchPlan   prefetchPlan
	weighted       int // the segment whose weights the tile has, or -1

	savedExps []uint64       // a panel's exponentials, when they cannot wait in the result
	expBuffer unsafe.Pointer // the start of the leading worker's savedExps, or nil

	stack []*totals
	depth int

	sweeping   sweep // what the other workers are to do with their parts of this one's panel
	partTotal  []*totals
	halvesDone [mostParts]atomic.Int32 // of each join, by the first part of its second half

	// Method values, made once.
	runPanelsFunc, runPartsFunc func(first, end int)
}

// buffers are where tiles are staged. The gaps keep them from sharing the same sets of the cache.
type buffers struct {
	tile, raw, scale, bias [(bufferBytes + 320) / 8]uint64
}

// totals hold up to two values for each line of a panel.
type totals [2][(totalsBytes + 64) / 8]uint64

func (t *totals) at(which int) unsafe.Pointer { return unsafe.Pointer(&t[which]) }

var workers sync.Pool

// newWorker returns a worker for a plan, or for its own if that is nil.
func newWorker(p *plan) *worker {
	w, ok := workers.Get().(*worker)
	if !ok {
		w = &worker{buffers: new(buffers)}
		w.runPanelsFunc, w.runPartsFunc = w.helpWithPanels, w.helpWithParts
	}
	if w.plan, w.weighted, w.segmentIndex = p, -1, -1; p == nil {
		w.plan = &w.own
	}
	return w
}

// release drops w's references to the operands, and pools it.
func (w *worker) release() {
	w.plan, w.tile, w.expBuffer, w.depth = nil, simd.Tile{}, nil, 0
	clear(w.own.data[:])
	workers.Put(w)
}

// push returns totals of any content, which last until w.depth is lowered past them.
func (w *worker) push() *totals {
	if w.depth == len(w.stack) {
		w.stack = append(w.stack, new(totals))
	}
	w.depth++
	return w.stack[w.depth-1]
}

// repaysThreads reports whether to use threads for as much work as reading cost bytes.
func repaysThreads(cost int) bool {
	const bytesPerNanosecond, partsPastCache = 80, 96 // from a core's own cache, which so many parts overflow
	return cost >= 2*partBytes && (cost >= partsPastCache*partBytes || parallel.Repays(time.Duration(cost/bytesPerNanosecond)))
}

func (w *worker) runPlan() {
	panels := w.kept.boxes
	if panels > 1 && w.parts == 1 && repaysThreads(w.costOfLines(w.lines)) {
		parallel.For(panels, 2*partBytes/w.panelCost(), w.runPanelsFunc)
		return
	}
	w.runPanels(0, panels)
}

func (w *worker) helpWithPanels(first, end int) {
	helper := newWorker(w.plan)
	helper.runPanels(first, end)
	helper.release()
}

func (w *worker) runPanels(first, end int) {
	w.tile.Count, w.tile.Epsilon = simd.ScalarOf(float64(w.length)), simd.ScalarOf(w.epsilon)
	for i := first; i < end; i++ {
		w.kept.locate(&w.panel, i)
		w.staged, w.depth = false, 0
		w.op.panel(w)
	}
}

// enter makes a segment of the current panel the current tile.
func (w *worker) enter(segment int) {
	if segment != w.segmentIndex {
		w.reduced.locate(&w.segment, segment)
		w.segmentIndex, w.staged = segment, false
	}
	w.tile.Lines, w.tile.Length, w.tile.Start = w.panel.count, w.segment.count, w.segment.start
}

// apply runs a pass on the current tile.
func (w *worker) apply(pass *simd.Pass) { pass.Run(w.tier, w.held, w.across, &w.tile) }
