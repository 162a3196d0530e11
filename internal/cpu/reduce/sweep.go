package reduce

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/reduce"
)

// A sweep is a visit to every tile of a panel.
type sweep struct {
	visit    func(w *worker, pass *simd.Pass) // fetches what the pass needs, applies it, and writes back its results
	pass     *simd.Pass
	merge    *simd.Pass // joins the totals of two runs of tiles; nil if there are none
	prefetch prefetchPlan
}

// sweep visits the current panel and returns its totals, if it has any.
func (w *worker) sweep(s sweep) *totals {
	total := w.push()
	if w.parts == 1 {
		w.sweepLeaves(&s, 0, w.leaves, total)
		return total
	}
	if w.sweepParts(s); s.merge != nil {
		copy(total[0][:], w.words(w.partTotal[0], 0))
		copy(total[1][:], w.words(w.partTotal[0], 1))
	}
	return total
}

// sweepParts visits the panel's parts, on threads if they are worth it. Their totals end up joined in the first of partTotal.
func (w *worker) sweepParts(s sweep) {
	for len(w.partTotal) < w.parts {
		w.partTotal = append(w.partTotal, new(totals))
	}
	clear(w.halvesDone[:w.parts])
	if w.sweeping = s; repaysThreads(w.panelCost()) {
		parallel.For(w.parts, 1, w.runPartsFunc)
	} else {
		w.helpWithParts(0, w.parts)
	}
}

func (w *worker) helpWithParts(first, end int) {
	helper := newWorker(w.plan)
	helper.panel, helper.tile, helper.expBuffer = w.panel, w.tile, w.expBuffer
	each, spare := w.leaves/w.parts, w.leaves%w.parts
	for part := first; part < end; part++ {
		helper.sweepLeaves(&w.sweeping, part*each+min(part, spare), (part+1)*each+min(part+1, spare), w.partTotal[part])
		if w.sweeping.merge != nil {
			w.joinParts(helper, part)
		}
	}
	helper.release()
}

// joinParts merges a finished part's totals up a balanced tree. Each merge is done by the thread that finishes the second of
// its two halves. Leaving all merges to one thread would be slow, since the totals are in other cores' caches.
func (w *worker) joinParts(helper *worker, part int) {
	for reach := 1; reach < w.parts; reach *= 2 {
		first := part &^ (2*reach - 1)
		if first+reach >= w.parts {
			continue
		}
		if w.halvesDone[first+reach].Add(1) == 1 {
			return
		}
		helper.merge(w.sweeping.merge, w.partTotal[first], w.partTotal[first+reach])
	}
}

// sweepLeaves visits a range of leaves in order, and joins their totals as a balanced tree.
func (w *worker) sweepLeaves(s *sweep, first, end int, total *totals) {
	if end-first == 1 || s.merge == nil {
		w.prefetchPlan = s.prefetch
		w.tile.Totals, w.tile.Resume = [2]unsafe.Pointer{total.at(0), total.at(1)}, 0
		for segment := first * w.leaf; segment < min(end*w.leaf, w.reduced.boxes); segment++ {
			w.enter(segment)
			s.visit(w, s.pass)
			w.tile.Resume = 1
		}
		return
	}
	middle, depth := first+(end-first)/2, w.depth
	w.sweepLeaves(s, first, middle, total)
	later := w.push()
	w.sweepLeaves(s, middle, end, later)
	w.merge(s.merge, total, later)
	w.depth = depth
}

// merge joins later totals into earlier ones.
func (w *worker) merge(pass *simd.Pass, earlier, later *totals) {
	w.overTotals.Totals[1], w.overTotals.Given[0] = earlier.at(1), later.at(1)
	w.mergeArrays(pass, earlier.at(0), later.at(0), w.panel.count)
}

func (w *worker) mergeArrays(pass *simd.Pass, earlier, later unsafe.Pointer, lines int) {
	t := &w.overTotals
	t.Totals[0], t.Src, t.Lines, t.Length, t.Resume = earlier, simd.Block{Data: later, Line: w.size}, lines, 1, 1
	pass.Run(w.tier, w.lane, true, t)
}

// words returns the part of a total that the current panel uses.
func (w *worker) words(t *totals, which int) []uint64 { return t[which][:(w.panel.count*w.size+7)/8] }
