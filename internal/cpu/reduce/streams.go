package reduce

import (
	"unsafe"

	simd "github.com/tenon/tenon/internal/simd/reduce"
)

// One core reads far memory about 40% faster as several streams, many pages apart, than as one (measured on Zen 3).
const (
	streams        = 8
	streamedPieces = 8 // the fewest segments in a line that is read so
)

// streamedBytes is the size of such a segment. It is a variable so that tests can reach it with small arrays.
var streamedBytes = 256 << 10

// readsAsStreams reports whether a fold's lines are so long and dense as to come from beyond the nearer caches.
func (p *plan) readsAsStreams() bool {
	return p.op.folds && !p.converts() && p.reduced.step(source) == 1 && p.reduced.last() >= streamedPieces*streamedBytes/p.width
}

// readAsStreams is read for one long segment of one line. It adds runs of the segment side by side, and then folds their totals.
func readAsStreams(w *worker, pass *simd.Pass) {
	w.fetch()
	t, wide := &w.overTotals, unsafe.Pointer(&w.buffers.raw)
	const terms = 128 // for each total, or simd.MaxTerms on the generic tier
	// The factor 17/16 keeps the runs from being a power of two apart, which would put them in the same cache sets.
	lines := min(streamedBytes/terms/w.width*17/16, simd.MaxLength(w.tier, w.size), w.tile.Length)
	run := w.tile.Length / streams / lines * lines
	t.Totals[0], t.Ahead, t.Resume = wide, 0, 0
	add := func(first, count, rows int) {
		t.Src = simd.Block{Data: unsafe.Add(w.tile.Src.Data, first*w.width), Line: w.width, Step: run * w.width}
		t.Lines, t.Length = count, rows
		pass.Run(w.tier, w.held, true, t)
		t.Resume = 1
	}
	for at := 0; at < run; at += lines {
		add(at, lines, streams)
	}
	for at := streams * run; at < w.tile.Length; at += lines {
		add(at, min(lines, w.tile.Length-at), 1)
	}
	t.Src, t.Totals[0], t.Lines, t.Length, t.Resume = simd.Block{Data: wide, Step: w.size}, w.tile.Totals[0], 1, lines, 0
	pass.Run(w.tier, w.lane, false, t)
}

// streamRows cuts the tiles of a large fold across long rows anew, to be read as streams too.
func (p *plan) streamRows() {
	const longRow = 512 // bytes
	lines := min(p.kept.last(), totalsBytes/p.size)
	p.streamed = p.op.folds && p.across && p.direct[source] && lines*p.width >= longRow &&
		p.reduced.last() >= 2*streams && p.lines*p.length >= streamedPieces*streamedBytes/p.width
	if p.streamed {
		p.kept.divide(lines)
		p.reduced.divide(min(p.reduced.last(), simd.MaxTerms, max(streamedBytes/p.size/lines, 2*streams)))
	}
}

// readRowsAsStreams is read for such a tile. It takes a row from each of several runs at a time.
func readRowsAsStreams(w *worker, pass *simd.Pass) {
	w.fetch()
	t := &w.tile
	first, step, run, spare := t.Src.Data, t.Src.Step, t.Length/streams, t.Length%streams
	t.Length, t.Src.Step = streams, run*step
	for row := range run {
		t.Src.Data = unsafe.Add(first, row*step)
		w.apply(pass)
		t.Resume = 1
	}
	if spare > 0 {
		t.Src.Data, t.Src.Step, t.Length = unsafe.Add(first, streams*run*step), step, spare
		w.apply(pass)
	}
}
