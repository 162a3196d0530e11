package conv

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/simd/vmath"
	"github.com/tenon/tenon/internal/simd/window"
	"github.com/tenon/tenon/tensor"
)

// A worker runs tasks of a plan on one thread.
type worker struct {
	*plan
	tile
	vectors      int // in a strip of the tile
	denseWeights bool

	staged, totals, weights, starts, divisors buffer

	// The arguments of assembly are here because they escape.
	strip   window.Strip
	box     window.Box
	stencil window.Stencil
}

// A tile is some outputs of some images.
type tile struct{ batch, down, across span }

var workers = sync.Pool{New: func() any { return new(worker) }}

func (p *plan) runTasks(lo, hi int) {
	w := workers.Get().(*worker)
	w.begin(p)
	for task := lo; task < hi; task++ {
		rest := task
		next := func(c *cut) span {
			part := c.part(rest % c.parts)
			rest /= c.parts
			return part
		}
		filters, groups := next(&p.filters), next(&p.groups)
		across, down := next(&p.columns.bands), next(&p.rows.bands)
		w.moveTo(tile{next(&p.images), down, across})
		if p.depthwise() {
			w.applyDepthwise(groups)
		} else {
			w.apply(groups, filters)
		}
	}
	w.plan, w.strip, w.box, w.stencil = nil, window.Strip{}, window.Box{}, window.Stencil{} // the pool must not keep operands alive
	workers.Put(w)
}

func (w *worker) begin(p *plan) {
	w.plan, w.tile, w.denseWeights = p, tile{}, p.Weights.denseFrom(1)
	w.staged.reserve(w.stagedBytes())
	rows := max(window.MaxRows, p.groups.size)
	if p.channels.parts > 1 {
		w.totals.reserve(p.filters.size * p.stripBytes)
	} else {
		w.totals.reserve(budget.finished + rows*p.stripBytes)
	}
	w.starts.reserve(rows * p.laneSize)
	w.fillWithPadding(&w.starts, rows*p.laneSize)
}

func (p *plan) stagedBytes() int { return p.groups.size*p.channels.size*p.channelBytes + cacheLine }

// moveTo makes t the current tile. Staging leaves the padding alone, so that lasts until the tile's shape changes.
func (w *worker) moveTo(t tile) {
	same := t.down == w.down && t.across == w.across && t.batch.count == w.batch.count
	if w.tile = t; same {
		return
	}
	w.vectors = ceilDiv((t.down.count-1)*w.pitch+(t.batch.count-1)*w.extent+t.across.count, w.lanes)
	w.fillWithPadding(&w.staged, w.stagedBytes())
	if !w.averages {
		return
	}
	if w.divisors.reserve(w.stripBytes); w.lane == tensor.F32 {
		countPixels[float32](w)
	} else {
		countPixels[float64](w)
	}
}

// load stages some channels of some groups, and points the strip at the first group's.
func (w *worker) load(groups, channels span) {
	w.stage(span{groups.first*w.channels.total + channels.first, groups.count * channels.count})
	w.strip = window.Strip{
		SumsRow: w.stripBytes, Vectors: w.vectors, Groups: 1, Next: uintptr(w.staged.data),
		Source: w.staged.data, SourceGroup: channels.count * w.channelBytes, Taps: &w.taps[0], Count: channels.count * w.windowTaps(),
	}
}

// apply computes the tile for some filters of some groups. With several groups, it takes all their filters and channels.
func (w *worker) apply(groups, filters span) {
	for part := range w.channels.parts {
		channels, last := w.channels.part(part), part == w.channels.parts-1
		w.load(groups, channels)

		// waiting is the output channels whose totals are not yet written, from the row'th strip on.
		waiting, row := span{groups.first*w.filters.total + filters.first, 0}, 0
		for group := range groups.count {
			w.strip.Source = w.staged.at(group * w.strip.SourceGroup)
			for left := filters.count; left > 0; {
				some := span{waiting.first + waiting.count, window.Rows(w.Tier, left)}
				w.aim(w.totals.at((row+waiting.count)*w.stripBytes), some, channels)
				w.fold.Run(w.Tier, w.lane, some.count, &w.strip)
				left, waiting.count = left-some.count, waiting.count+some.count
				if last && (waiting.count*w.stripBytes >= budget.finished || left == 0 && group == groups.count-1) {
					w.finish(w.totals.at(row*w.stripBytes), waiting)
					if part > 0 {
						row += waiting.count
					}
					waiting = span{waiting.first + waiting.count, 0}
				}
			}
		}
	}
}

// aim readies the strip to take the staged channels into the totals of some filters.
func (w *worker) aim(totals unsafe.Pointer, filters, channels span) {
	s := &w.strip
	s.Sums, s.Start, s.Ahead, s.AheadRow = totals, nil, totals, 0
	if channels.first == 0 {
		s.Start = w.findStart(filters)
	}
	if w.weighs() && s.Count > 0 {
		w.findWeights(filters, channels)
	}
	if channels.first+channels.count == w.channels.total {
		dst := w.destination(0, filters.first)
		s.Ahead, s.AheadRow = dst.Data, dst.Plane
	}
}

func (w *worker) destination(image, channel int) window.Place {
	return w.Dst.place(w.size, w.batch.first+image, channel, w.down.first, w.across.first)
}

// finish turns the totals of some output channels into results, and writes them.
func (w *worker) finish(totals unsafe.Pointer, channels span) {
	op := w.Activation
	if w.averages {
		op = &vmath.Div
	}
	if op != nil {
		routine := op[w.lane].Routine(w.Tier)
		for i := range channels.count {
			strip := unsafe.Add(totals, i*w.stripBytes)
			routine(strip, strip, w.divisors.data, nil, w.vectors*w.lanes, false)
		}
	}
	for image := range w.batch.count {
		dst, src := w.destination(image, channels.first), w.flat(totals, w.stripBytes, image)
		w.copy(w.DType, w.lane, dst, src, channels.count, w.down.count, w.across.count)
	}
}
