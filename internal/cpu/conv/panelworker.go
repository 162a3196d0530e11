package conv

import (
	"sync"
	"unsafe"

	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/tensor"
)

// A panelWorker runs tasks of a panelPlan on one thread.
type panelWorker struct {
	*panelPlan
	planUse int
	band         // whose pixels are staged
	marked  band // whose marks are set
	clustering

	staged, totals, weights, starts buffer
	marks, partial                  buffer // for skipping zeros
	ahead                           []simd.Prefetch

	// These are passed to assembly. As local variables they would escape to the heap at each call.
	panel   simd.Panel
	sparse  simd.Sparse
	packing simd.Packing
	box     simd.Box
}

// A band is some rows of outputs of some images, and the rows of one group's pixels that they see.
type band struct {
	batch, down, seen span
	group             int
}

// A panelTask applies some filters of a group to a band.
type panelTask struct {
	band
	filters span
}

// task returns the task of an index. After the last comes the first again.
func (p *panelPlan) task(index int) (t panelTask) {
	groups := cutInto(p.Groups, 1)
	t.filters, t.group = p.filters.next(&index), groups.next(&index).first
	t.batch, t.down = p.images.next(&index), p.rows.bands.next(&index)
	t.filters.first += t.group * p.filters.total
	t.seen = p.rows.covered(t.down.first, t.down.count)
	return t
}

// panelOf returns the first filter of the panel that ends with some. A short one overlaps the one before.
func (p *panelPlan) panelOf(filters span) int { return filters.first + filters.count - p.width }

var panelWorkers = sync.Pool{New: func() any { return new(panelWorker) }}

func (p *panelPlan) runTasks(lo, hi int) {
	w := panelWorkers.Get().(*panelWorker)
	if w.panelPlan != p || w.planUse != p.use {
		w.begin(p)
	}
	for t, next := range withNext(lo, hi, p.task) {
		if t.filters.count > p.width {
			w.applySparse(t, next)
		} else {
			w.apply(t, p.pairOf(next)[0])
		}
	}
	w.panel, w.sparse, w.packing, w.box = simd.Panel{}, simd.Sparse{}, simd.Packing{}, simd.Box{} // the pool must not keep operands alive
	panelWorkers.Put(w)
}

func (w *panelWorker) begin(p *panelPlan) {
	w.panelPlan, w.planUse, w.band, w.marked = p, p.use, band{}, band{}
	rowBytes := p.panels() * p.width * p.laneSize
	w.totals.reserve(p.bandOutputs() * rowBytes)
	w.weights.reserve(p.channels.size * p.taps * rowBytes)
	w.starts.reserve(rowBytes)
	clear(elements[byte](w.starts.data, rowBytes))
}

// enter makes a band the current one, and reports whether its pixels are still to be staged.
func (w *panelWorker) enter(b band) (stages bool) {
	if b.down != w.down || b.batch.count != w.batch.count {
		w.arrange(w.panelPlan, b)
		w.staged.reserve(b.batch.count * b.seen.count * w.columns.pixels * w.channels.total * w.laneSize)
	}
	stages, w.band = b != w.band, b
	return stages
}

func (w *panelWorker) stagedOf(channels span) unsafe.Pointer {
	return w.staged.at(channels.first * w.batch.count * w.seen.count * w.columns.pixels * w.laneSize)
}

// totalsOf returns the totals of a task's first or second panel.
func (w *panelWorker) totalsOf(panel int) unsafe.Pointer {
	return w.totals.at(panel * w.bandOutputs() * w.width * w.laneSize)
}

func (w *panelWorker) loadBias(panel int, filters span) {
	if w.Bias != nil {
		bias := simd.Place{Data: unsafe.Add(w.Bias, w.panelOf(filters)*w.BiasStride*w.size), Step: w.BiasStride * w.size}
		w.box = simd.Box{Dst: simd.Place{Data: w.starts.at(panel * w.width * w.laneSize), Step: w.laneSize}, Src: bias, Planes: 1, Rows: 1, Columns: w.width}
		w.box.Copy(w.Tier, w.lane, w.DType)
	}
}

// weightsOf returns a piece of a panel, which it packs unless the plan has.
func (w *panelWorker) weightsOf(panel int, t panelTask, channels span) unsafe.Pointer {
	if w.Packed != nil {
		return w.Packed.piece(w.panelPlan, t, channels)
	}
	weights := w.weights.at(panel * w.channels.size * w.taps * w.width * w.laneSize)
	w.pack(weights, t.filters, channels)
	return weights
}

func (w *panelWorker) apply(t, following panelTask) {
	stages := w.enter(t.band)
	w.loadBias(0, t.filters)
	for piece := range w.channels.parts {
		channels, last := w.channels.part(piece), piece == w.channels.parts-1
		w.panel = simd.Panel{
			Sums: w.totals.data, Source: w.stagedOf(channels), PixelBytes: channels.count * w.laneSize,
			Weights: w.weightsOf(0, t, channels), Clusters: &w.clusters[0], Runs: &w.runs[(piece+1)/w.channels.parts][0],
		}
		if stages {
			w.stage(channels)
		}
		if piece == 0 {
			w.panel.Start = w.starts.data
		}
		if w.ahead = w.ahead[:0]; last {
			w.prefetchTask(following, w.channels.part(0), following.band != t.band)
			w.prefetchRows(&w.Dst, t.batch, t.filters, t.down)
			if w.Residual != nil {
				w.prefetchRows(&Array{w.Residual, w.Dst.Shape, w.Dst.Strides}, t.batch, t.filters, t.down)
			}
		} else {
			w.prefetchTask(t, w.channels.part(piece+1), stages)
		}
		if last && w.fusesReLU {
			w.panel.ReLU = 1
		}
		w.ahead = append(w.ahead, simd.Prefetch{})
		w.panel.Ahead = &w.ahead[0]
		w.panel.Run(w.Tier, w.lane)
	}
	w.finish(0, t.filters)
}

// stage copies some channels of the band to the panel's source.
func (w *panelWorker) stage(channels span) {
	if w.seen.count == 0 {
		return
	}
	step, row := channels.count*w.laneSize, channels.count*w.laneSize*w.columns.pixels
	for image := range w.batch.count {
		src := w.Src.place(w.size, w.batch.first+image, w.group*w.channels.total+channels.first, w.seen.first, 0)
		dst := simd.Place{Data: unsafe.Add(w.stagedOf(channels), image*w.seen.count*row), Plane: w.laneSize, Row: row, Step: step}
		w.transpose(w.lane, w.DType, simd.Box{Dst: dst, Src: src, Planes: channels.count, Rows: w.seen.count, Columns: w.columns.pixels})
	}
}

// transpose copies a box in which either side may have its planes innermost.
func (w *panelWorker) transpose(to, from tensor.DType, b simd.Box) {
	if b.Dst.Row == b.Columns*b.Dst.Step && b.Src.Row == b.Columns*b.Src.Step {
		b.Rows, b.Columns = 1, b.Rows*b.Columns
	}
	b.Planes, b.Rows = b.Rows, b.Planes
	b.Dst.Plane, b.Dst.Row, b.Src.Plane, b.Src.Row = b.Dst.Row, b.Dst.Plane, b.Src.Row, b.Src.Plane
	if b.Src.Row == from.Size() {
		b.Rows, b.Columns = b.Columns, b.Rows
		b.Dst.Row, b.Dst.Step, b.Src.Row, b.Src.Step = b.Dst.Step, b.Dst.Row, b.Src.Step, b.Src.Row
	}
	w.box = b
	w.box.Copy(w.Tier, to, from)
}

func (w *panelWorker) pack(dst unsafe.Pointer, filters, channels span) {
	src, places := w.Weights.place(w.size, w.panelOf(filters), channels.first, 0, 0), w.places
	if channels.count < w.channels.size {
		places = places[w.channels.size*w.taps:]
	}
	w.packing = simd.Packing{
		Dst: dst, Places: &places[0], Src: src.Data, SrcRow: w.Weights.Strides[0] * w.size, Rows: w.width, Columns: channels.count * w.taps,
	}
	if w.packing.Run(w.Tier, w.DType); w.packing.Finite == 0 {
		w.nonFinite.Store(true)
	}
}

// finish turns the totals of a task's panel into results, and writes them.
func (w *panelWorker) finish(panel int, filters span) {
	step, row := w.width*w.laneSize, w.width*w.laneSize*w.columns.outputs
	for image := range w.batch.count {
		totals := unsafe.Add(w.totalsOf(panel), image*w.down.count*row)
		if w.Activation != nil {
			w.Activation[w.lane].Routine(w.Tier)(totals, totals, nil, nil, w.down.count*row/w.laneSize, false)
		}
		src := simd.Place{Data: unsafe.Add(totals, (w.width-filters.count)*w.laneSize), Plane: w.laneSize, Row: row, Step: step}
		dst := w.Dst.place(w.size, w.batch.first+image, filters.first, w.down.first, 0)
		w.transpose(w.DType, w.lane, simd.Box{Dst: dst, Src: src, Planes: filters.count, Rows: w.down.count, Columns: w.columns.outputs})
		w.residual.add(&w.Problem, w.batch.first+image, filters, w.down, span{0, w.columns.outputs})
	}
}
