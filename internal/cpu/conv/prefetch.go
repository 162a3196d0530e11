package conv

import (
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/conv"
)

// A prefetch is the pixels that will be staged next, as evenly spaced runs of memory.
// Each microkernel call prefetches as much of a few runs as it computes, so they arrive during the arithmetic.
type prefetch struct {
	first         uintptr
	runs, spacing int
	bytes, done   int // of each run
}

// prefetchOf returns the prefetch of some channels under a tile. It is empty unless the images' rows follow one another.
func (p *plan) prefetchOf(t tile, channels span) prefetch {
	strides := &p.Src.Strides
	if !p.Src.denseFrom(2) || p.columns.bands.parts > 1 {
		return prefetch{}
	}
	down := p.rows.covered(t.down.first, t.down.count)
	f := prefetch{
		first: uintptr(p.Src.Data) + uintptr(p.Src.offset(t.batch.first, channels.first, down.first, 0)*p.size),
		runs:  channels.count, spacing: strides[1] * p.size, bytes: down.count * p.columns.pixels * p.size,
	}
	if t.batch.count > 1 {
		f.runs, f.spacing, f.bytes = t.batch.count, strides[0]*p.size, channels.count*f.spacing
	}
	return f
}

// assign gives a microkernel its part of what is left.
func (f *prefetch) assign(s *simd.Microkernel, rows, sumsRowBytes int) {
	if f.runs <= 0 {
		s.Next, s.NextRow = 0, 0
		return
	}
	s.Next, s.NextRow = f.first+uintptr(f.done), f.spacing
	if f.done += sumsRowBytes; f.done >= f.bytes {
		f.first, f.runs, f.done = f.first+uintptr(rows*f.spacing), f.runs-rows, 0
	}
}

// nextPixels returns the prefetch of the piece after the one that is loaded.
func (w *worker) nextPixels(groups span) prefetch {
	t, first := w.tile, w.piece.channels.first+w.piece.channels.count
	if first == w.channels.total {
		t, groups, first = w.following.tile, w.following.groups, 0
	}
	return w.prefetchOf(t, span{groups.first*w.channels.total + first, groups.count * w.channels.size})
}

// The most bytes that a panel prefetches during one run of taps. Weights may have few runs to arrive in.
const weightsAtOnce, pixelsAtOnce = 1024, 256

// prefetchTask has the panel prefetch the weights of some channels of a task, and their pixels if it will stage them.
func (w *panelWorker) prefetchTask(t panelTask, channels span, stages bool) {
	if w.Packed != nil { // evenly over the runs, less some for the pixels
		lines := channels.count * w.taps * w.width * w.laneSize / cacheLine
		each := numeric.CeilDiv(lines, max(w.runsInBand*7/8, 1))
		first := uintptr(w.Packed.piece(w.panelPlan, t, channels))
		w.ahead = append(w.ahead, simd.Prefetch{First: first, Bytes: each * cacheLine, Rows: numeric.CeilDiv(lines, each), Row: each * cacheLine})
	} else {
		first := w.Weights.place(w.size, w.panelOf(t.filters), channels.first, 0, 0).Data
		w.prefetch(simd.Prefetch{First: uintptr(first), Bytes: channels.count * w.taps * w.size, Rows: w.width, Row: w.Weights.Strides[0] * w.size}, weightsAtOnce)
	}
	if stages {
		w.prefetchRows(&w.Src, t.batch, span{t.group*w.channels.total + channels.first, channels.count}, t.seen)
	}
}

// prefetchRows has the panel prefetch some rows, if they follow one another.
func (w *panelWorker) prefetchRows(a *Array, images, channels, rows span) {
	if step, even := a.pixelStep(); even && a.channelsLast() {
		for image := range images.count {
			first := uintptr(a.Data) + uintptr(a.offset(images.first+image, channels.first, rows.first, 0)*w.size)
			if pixels := rows.count * a.Shape[3]; pixels > 0 {
				w.prefetch(simd.Prefetch{First: first, Bytes: channels.count * w.size, Rows: pixels, Row: step * w.size}, pixelsAtOnce)
			}
		}
		return
	}
	for image := 0; image < images.count && a.denseFrom(2); image++ {
		first := uintptr(a.Data) + uintptr(a.offset(images.first+image, channels.first, rows.first, 0)*w.size)
		w.prefetch(simd.Prefetch{First: first, Bytes: rows.count * a.Shape[3] * w.size, Rows: channels.count, Row: a.Strides[1] * w.size}, pixelsAtOnce)
	}
}

// prefetch adds f to the panel's, with its rows cut to some length.
func (w *panelWorker) prefetch(f simd.Prefetch, most int) {
	left := f.Bytes
	if (f.First|uintptr(f.Row))%cacheLine != 0 { // a row may end in one line more
		left += cacheLine - w.size
	}
	for ; left > 0; left -= most {
		f.Bytes = min(most, left)
		w.ahead = append(w.ahead, f)
		f.First += uintptr(most)
	}
}
