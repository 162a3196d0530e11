package conv

import simd "github.com/tenon/tenon/internal/simd/conv"

// A prefetch is the pixels that will be staged next, as evenly spaced runs of memory.
// Each fold asks for a few runs, as far as its strip is long, so they arrive during the arithmetic.
type prefetch struct {
	first         uintptr
	runs, spacing int
	bytes, done   int // of each run
}

// prefetchOf returns the prefetch of some channels under a tile. It is empty unless the images' rows follow one another.
func (p *plan) prefetchOf(t tile, channels span) prefetch {
	rows, strides := &p.rows, &p.Src.Strides
	if !p.Src.denseFrom(2) || p.columns.bands.parts > 1 {
		return prefetch{}
	}
	top := max(t.down.first*rows.stride-rows.pad, 0)
	end := min((t.down.first+t.down.count-1)*rows.stride-rows.pad+(rows.window.total-1)*rows.dilation+1, rows.pixels)
	f := prefetch{
		first: uintptr(p.Src.Data) + uintptr(p.Src.offset(t.batch.first, channels.first, top, 0)*p.size),
		runs:  channels.count, spacing: strides[1] * p.size, bytes: (end - top) * p.columns.pixels * p.size,
	}
	if t.batch.count > 1 {
		f.runs, f.spacing, f.bytes = t.batch.count, strides[0]*p.size, channels.count*f.spacing
	}
	return f
}

// share gives a strip its part of what is left.
func (f *prefetch) share(s *simd.Strip, rows, stripBytes int) {
	if f.runs <= 0 {
		s.Next, s.NextRow = 0, 0
		return
	}
	s.Next, s.NextRow = f.first+uintptr(f.done), f.spacing
	if f.done += stripBytes; f.done >= f.bytes {
		f.first, f.runs, f.done = f.first+uintptr(rows*f.spacing), f.runs-rows, 0
	}
}

// coming returns the prefetch of the piece after the one that is loaded.
func (w *worker) coming(groups span) prefetch {
	t, first := w.tile, w.piece.channels.first+w.piece.channels.count
	if first == w.channels.total {
		t, groups, first = w.following.tile, w.following.groups, 0
	}
	return w.prefetchOf(t, span{groups.first*w.channels.total + first, groups.count * w.channels.size})
}

// The most bytes that a panel prefetches during one run of taps. Weights may have few runs to arrive in.
const weightsAtOnce, pixelsAtOnce = 1024, 256

// expect has the panel prefetch the weights of some channels of a task, and their pixels if it will stage them.
func (w *panelWorker) expect(t panelTask, channels span, stages bool) {
	first := w.Weights.place(w.size, w.panelOf(t.filters), channels.first, 0, 0).Data
	w.forecast(simd.Forecast{First: uintptr(first), Bytes: channels.count * w.taps * w.size, Rows: w.width, Row: w.Weights.Strides[0] * w.size}, weightsAtOnce)
	if stages {
		w.expectRows(&w.Src, t.batch, span{t.group*w.channels.total + channels.first, channels.count}, t.seen)
	}
}

// expectRows has the panel prefetch some rows, if they follow one another.
func (w *panelWorker) expectRows(a *Array, images, channels, rows span) {
	for image := 0; image < images.count && a.denseFrom(2); image++ {
		first := uintptr(a.Data) + uintptr(a.offset(images.first+image, channels.first, rows.first, 0)*w.size)
		w.forecast(simd.Forecast{First: first, Bytes: rows.count * a.Shape[3] * w.size, Rows: channels.count, Row: a.Strides[1] * w.size}, pixelsAtOnce)
	}
}

// forecast adds f to the panel's, with its rows cut to some length.
func (w *panelWorker) forecast(f simd.Forecast, most int) {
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
