package conv

import (
	"unsafe"

	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/internal/simd/elementwise"
)

// A piece is the elements of a filter that are staged and summed together.
type piece struct{ channels, down, across span }

// load stages what a piece of the filters needs from some groups, and points the microkernel at the first group's.
func (w *worker) load(groups span, index int) {
	down, across := &w.rows.window, &w.columns.window
	p := piece{w.channels.part(0), down.part(0), across.part(0)}
	if index > 0 {
		p = piece{w.channels.part(index / across.parts / down.parts), down.part(index / across.parts % down.parts), across.part(index % across.parts)}
	}
	if w.piece = p; down.parts > 1 || across.parts > 1 { // the padding moves with the piece
		w.fillWithPadding(&w.staged, w.stagedBytes())
	}
	w.stage(span{groups.first*w.channels.total + p.channels.first, groups.count * p.channels.count})
	w.microkernel = simd.Microkernel{
		SumsRow: w.sumsRowBytes, Vectors: w.vectors, Groups: 1,
		Source: w.staged.data, SourceGroup: p.channels.count * w.channelBytes,
		Taps: &w.taps[0], Count: p.channels.count * p.down.count * p.across.count,
	}
	if w.microkernel.Count >= 3 && (w.columns.taps == 3 || w.columns.taps == 1 && (w.rows.taps == 3 || w.rows.taps == 1)) {
		w.microkernel.InThrees = 1
	}
	if w.fusesReLU && index == w.pieces-1 {
		w.microkernel.ReLU = 1
	}
}

// setOperands readies the microkernel to take the piece that is loaded into the totals of some filters.
func (w *worker) setOperands(totals unsafe.Pointer, filters span, index int) {
	s := &w.microkernel
	s.Sums, s.Start, s.Ahead, s.AheadRow = totals, nil, totals, s.SumsRow
	if index == 0 {
		s.Start = w.findStart(filters)
	}
	if w.hasWeights() && s.Count > 0 {
		w.findWeights(filters)
	}
	if index == w.pieces-1 {
		dst := w.destination(0, filters.first)
		s.Ahead, s.AheadRow = dst.Data, dst.Plane
	}
}

// apply computes the tile for some filters of some groups. With several groups, it takes all their filters, in one piece.
func (w *worker) apply(groups, filters span) {
	if w.suitsDestination() && w.pitch == w.columns.bands.size && w.down.count*w.across.count >= leastToDestination*w.lanes {
		w.applyToDestination(groups, filters)
		return
	}
	if w.pieces <= maxTerms {
		for index := range w.pieces {
			w.take(w.totals.data, groups, filters, index, index == w.pieces-1)
		}
		return
	}
	w.sumPairwise(w.totals, groups, filters, 0, w.pieces, 0)
	w.finish(w.totals.data, span{groups.first*w.filters.total + filters.first, filters.count})
}

// leastToDestination is the fewest vectors of totals to write straight to the destination, where the last takes a call of
// its own.
const leastToDestination = 12

// applyToDestination is apply with the destination for totals. A last vector that is not whole overlaps the one before.
func (w *worker) applyToDestination(groups, filters span) {
	w.load(groups, 0)
	s, nextPixels, length := &w.microkernel, w.nextPixels(groups), w.down.count*w.across.count
	for some := (span{groups.first*w.filters.total + filters.first, 0}); filters.count > 0; filters.count -= some.count {
		some = span{some.first + some.count, simd.Rows(w.Tier, filters.count)}
		dst := w.destination(0, some.first)
		w.setOperands(dst.Data, some, 0)
		s.Source, s.SumsRow, s.Vectors = w.staged.data, dst.Plane, length/w.lanes
		if some.count < filters.count {
			s.Ahead = w.destination(0, some.first+some.count).Data
		}
		nextPixels.assign(s, some.count, length*w.laneSize)
		w.fold.Run(w.Tier, w.lane, some.count, s)
		if last := (length - w.lanes) * w.laneSize; length%w.lanes != 0 {
			s.Source, s.Sums, s.Vectors = w.staged.at(last), unsafe.Add(dst.Data, last), 1
			w.fold.Run(w.Tier, w.lane, some.count, s)
		}
	}
}

// sumPairwise sets some totals to those of the pieces from lo to hi.
func (w *worker) sumPairwise(totals buffer, groups, filters span, lo, hi, level int) {
	bytes := filters.count * w.sumsRowBytes
	if hi-lo <= maxTerms {
		w.fillWithPadding(&totals, bytes)
		for index := lo; index < hi; index++ {
			w.take(totals.data, groups, filters, index, false)
		}
		return
	}
	if level == len(w.laterTotals) {
		w.laterTotals = append(w.laterTotals, buffer{})
	}
	w.laterTotals[level].reserve(bytes)
	middle, later, combine := lo+(hi-lo)/2, w.laterTotals[level], &elementwise.Add
	w.sumPairwise(totals, groups, filters, lo, middle, level+1)
	w.sumPairwise(later, groups, filters, middle, hi, level+1)
	if w.fold == &simd.Max {
		combine = &elementwise.Maximum
	}
	combine[w.lane].Routine(w.Tier)(totals.data, totals.data, later.data, nil, bytes/w.laneSize, false)
}

// take accumulates a piece of some filters into their totals. If finishes is set, it finishes them while they are cached.
func (w *worker) take(totals unsafe.Pointer, groups, filters span, index int, finishes bool) {
	w.load(groups, index)
	nextPixels := w.nextPixels(groups)

	// waiting is the output channels whose totals are not yet written, from that row of totals on.
	waiting, row := span{groups.first*w.filters.total + filters.first, 0}, 0
	for group := range groups.count {
		w.microkernel.Source = w.staged.at(group * w.microkernel.SourceGroup)
		for left := filters.count; left > 0; {
			some := span{waiting.first + waiting.count, simd.Rows(w.Tier, left)}
			w.setOperands(unsafe.Add(totals, (row+waiting.count)*w.sumsRowBytes), some, index)
			nextPixels.assign(&w.microkernel, some.count, w.vectors*w.lanes*w.laneSize)
			w.fold.Run(w.Tier, w.lane, some.count, &w.microkernel)
			left, waiting.count = left-some.count, waiting.count+some.count
			if finishes && (waiting.count*w.sumsRowBytes >= budget.finished || left == 0 && group == groups.count-1) {
				w.finish(unsafe.Add(totals, row*w.sumsRowBytes), waiting)
				if index > 0 {
					row += waiting.count
				}
				waiting = span{waiting.first + waiting.count, 0}
			}
		}
	}
}
