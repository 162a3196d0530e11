package conv

import (
	"sync"
	"time"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/conv"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// budget holds sizes in bytes. It is a variable so that tests can cross every boundary with small arrays.
var budget = struct {
	wideSumsRow, narrowSumsRow int // a row of totals, when a group has many filters or few
	wideStage, narrowStage     int // the staged pixels, likewise: for the L2 cache, or for L1
	totals                     int // those that wait for more pieces
	finished                   int // those that wait to be written out
	bandStage, bandTotals      int // for panels
	implicitStage              int // the staged pixels for a matrix unit, and its results
}{4 << 10, 16 << 10, 128 << 10, 20 << 10, 256 << 10, 8 << 10, 1 << 20, 100 << 10, 256 << 10}

// maxTerms is the most taps in a piece of a filter, and the most pieces in a running total. Tests lower it.
var maxTerms = 256

const (
	cacheLine = 64
	// manyFilters is the number of filters in a group from which the arithmetic takes longer than moving the pixels.
	manyFilters = 8
	// cachedTaps is the most taps in a piece for which the pixels under a few vectors of totals stay in the L1 cache.
	cachedTaps = 144
	// stagingCost is how many filters can be applied to a pixel while one is staged.
	stagingCost = 8

	vectorsPerNanosecond = 4 // of multiply-adds
)

// A plan is one call, cut into tasks: each applies some filters of some groups to a tile of some images.
type plan struct {
	Problem
	operation
	residual          residual
	lane              tensor.DType // what is computed in
	size, laneSize    int          // of a stored element, and of a computed one
	lanes             int
	rows, columns     axis
	images, groups    cut
	channels, filters cut  // of one group
	pieces            int  // of a filter
	fusesReLU         bool // whether the folds apply the activation, which is then nil

	// A staged row holds a row of each of the tile's images. Outputs lie the same way in a row of totals.
	extent, pitch int   // the elements from one image to the next, and from one row to the next
	phaseBytes    int   // from one staged phase to the next
	channelBytes  int   // from one staged channel to the next
	sumsRowBytes  int   // from one row of totals to the next
	taps          []int // the offset of each element of a filter, for one piece

	use  int              // counts the calls that the plan has served, so that a worker knows what it has staged
	body func(lo, hi int) // runTasks, made once so that a call allocates nothing
}

var plans = sync.Pool{New: func() any { return new(plan) }}

func (s *Problem) run(op *operation) {
	p := plans.Get().(*plan)
	*p = plan{Problem: *s, operation: *op, taps: p.taps[:0], use: p.use + 1, body: p.body, lane: max(s.DType, tensor.F32)}
	p.size, p.laneSize, p.lanes = s.DType.Size(), p.lane.Size(), simd.Lanes(s.Tier, p.lane)
	p.residual = p.takeResidual()
	p.joinRows()
	p.cutPieces()
	p.cutTiles()
	p.cutGroups()
	p.listTaps()
	threads := threadsFor(p.duration())
	p.cutFilters(threads)
	if tasks := p.tiles() * p.filters.parts; threads > 1 && tasks > 1 {
		if p.body == nil {
			p.body = p.runTasks
		}
		parallel.For(tasks, 1, p.body)
	} else {
		p.runTasks(0, tasks)
	}
	*p = plan{taps: p.taps, use: p.use, body: p.body}
	plans.Put(p)
}

// threadsFor returns how many threads to use for some work.
func threadsFor(work time.Duration) int {
	const least = 12 * time.Microsecond // each must first fetch the plan from the caller's cache, and stage pixels of its own
	if work < least || !parallel.Repays(work) {
		return 1
	}
	return parallel.Threads()
}

func (p *plan) filtersPerGroup() int { return p.Dst.Shape[1] / p.Groups }
func (p *plan) wide() bool           { return p.filtersPerGroup() >= manyFilters }
func (p *plan) depthwise() bool      { return p.filters.total == 1 && p.pieces == 1 }

// windowTaps counts the taps in one channel of a piece.
func (p *plan) windowTaps() int { return p.rows.taps * p.columns.taps }

// tiles counts the tasks that differ in more than their filters.
func (p *plan) tiles() int {
	return p.images.parts * p.rows.bands.parts * p.columns.bands.parts * p.groups.parts
}

// joinRows makes each image one long row, if it can.
func (p *plan) joinRows() {
	if !p.pointwise() {
		return
	}
	for _, a := range [...]*Array{&p.Src, &p.Dst} {
		a.Shape[2], a.Shape[3], a.Strides[3] = 1, a.Shape[2]*a.Shape[3], 1
	}
}

// cutPieces cuts a filter along the innermost axis that it must, so that each piece is a run of its elements.
func (p *plan) cutPieces() {
	p.rows, p.columns = p.axis(0, maxTerms/p.Kernel[1]), p.axis(1, maxTerms)
	if p.channels = cutEvenly(p.Src.Shape[1]/p.Groups, maxTerms/p.Kernel[1]/p.Kernel[0]); p.channels.parts > 1 {
		p.channels = cutEvenly(p.channels.total, min(maxTerms, cachedTaps)/p.Kernel[1]/p.Kernel[0])
	}
	if p.pieces = 1; p.channels.total > 0 {
		p.pieces = p.channels.parts * p.rows.window.parts * p.columns.window.parts
	}
	if p.fusesReLU = p.Activation == &elementwise.ReLU && p.pieces <= maxTerms; p.fusesReLU {
		p.Activation = nil
	}
}

// cutBands chooses the shape of a tile, for the phases that its axes have.
func (p *plan) cutBands() {
	rows, columns := &p.rows, &p.columns
	room := budget.narrowSumsRow / p.laneSize
	if p.wide() {
		room = budget.wideSumsRow / p.laneSize
	}
	if p.wide() && p.pieces > 1 { // filters whose totals do not fit take another staging
		room = min(room, max(budget.totals/p.laneSize/p.filtersPerGroup(), room/4))
	}
	room = max(min(room, budget.wideStage/p.laneSize/(max(p.channels.size, 1)*rows.phases*columns.phases)), p.lanes)

	// Tiles of a few rows stage less of their neighbours' pixels than tiles of one.
	columns.bands = cutEvenly(columns.outputs, room/min(rows.outputs, 1+min(rows.halo(), 3)))
	if bands := &columns.bands; bands.parts > 1 {
		*bands = cutInto(bands.total, numeric.RoundUp(bands.size, 2*p.lanes))
	}
	rows.bands = cutEvenly(rows.outputs, room/columns.bands.size)
	p.images = cutEvenly(p.Dst.Shape[0], 1)
	if p.wide() && rows.bands.parts*columns.bands.parts == 1 {
		p.images = cutEvenly(p.Dst.Shape[0], room/(rows.outputs*columns.outputs))
	}
}

// cutTiles chooses the phases of the axes, and lays out a tile.
func (p *plan) cutTiles() {
	rows, columns := &p.rows, &p.columns
	fewest := rows.phases * columns.phases
	p.cutBands()
	if rows.phases*(rows.bands.size+rows.halo()) > rows.taps*rows.bands.size {
		rows.phases = rows.taps
	}
	// The halo of each row is computed too, and thrown away. A phase for every tap has none, but takes more staging.
	whole := func(extent int) float64 {
		return float64(numeric.RoundUp((rows.bands.size*p.images.size-1)*extent+columns.bands.size, p.lanes))
	}
	staging := 1.02 + stagingCost/float64(p.filtersPerGroup()*rows.taps)*float64(rows.phases)
	// Without a halo, totals may also go straight to the destination, which repays more staging if there are few channels.
	moreStaged := p.channels.size * rows.phases * (columns.taps - columns.phases) * columns.stride
	if columns.halo() > columns.taps*columns.bands.size || whole(columns.extent()) > staging*whole(columns.bands.size) ||
		p.suitsDestination() && moreStaged <= p.filtersPerGroup() && p.channels.size*p.windowTaps() <= cachedTaps/2 {
		columns.phases = columns.taps
	}
	if rows.phases*columns.phases > fewest {
		p.cutBands()
	}

	p.extent = columns.extent()
	p.pitch = p.images.size * p.extent
	sharedPadding := columns.bands.size + columns.halo() - p.extent
	p.phaseBytes = numeric.RoundUp(((rows.bands.size+rows.halo())*p.pitch+sharedPadding)*p.laneSize, cacheLine)
	// An odd number of lines spreads channels over the sets of the cache.
	p.channelBytes = rows.phases*columns.phases*p.phaseBytes | cacheLine
	p.sumsRowBytes = numeric.RoundUp(rows.bands.size*p.pitch*p.laneSize, cacheLine) | cacheLine
}

// suitsDestination reports whether totals with no halo would be final results, in the layout of the destination.
func (p *plan) suitsDestination() bool {
	return p.pieces == 1 && p.wide() && p.DType == p.lane && p.Activation == nil && p.Residual == nil && p.Dst.denseFrom(2) &&
		p.images.size == 1 && (p.columns.bands.parts == 1 || p.rows.bands.size == 1)
}

// cutGroups chooses how many small groups are staged together.
func (p *plan) cutGroups() {
	p.groups = cutEvenly(p.Groups, 1)
	if !p.wide() && p.pieces == 1 {
		p.groups = cutEvenly(p.Groups, budget.narrowStage/(max(p.channels.size, 1)*p.channelBytes))
	}
}

func (p *plan) listTaps() {
	rows, columns := &p.rows, &p.columns
	for y := range rows.taps {
		for x := range columns.taps {
			phase := y%rows.phases*columns.phases + x%columns.phases
			entry := y/rows.phases*rows.shift*p.pitch + x/columns.phases*columns.shift
			p.taps = append(p.taps, phase*p.phaseBytes+entry*p.laneSize)
		}
	}
	for i := range (p.channels.size - 1) * p.windowTaps() {
		p.taps = append(p.taps, p.taps[i]+p.channelBytes)
	}
}

// duration estimates the call's time on one thread.
func (p *plan) duration() time.Duration {
	const writing = 16
	outputs := float64(p.Dst.Shape[0]*p.Dst.Shape[1]) * float64(p.rows.outputs*p.columns.outputs)
	return time.Duration(outputs * float64(p.channels.total*p.Kernel[0]*p.Kernel[1]+writing) / float64(p.lanes*vectorsPerNanosecond))
}

// cutFilters divides a group's filters among tasks, each of which stages the tile anew, so that threads end soonest.
func (p *plan) cutFilters(threads int) {
	total, limit := p.filtersPerGroup(), p.filtersPerGroup()
	if !p.wide() {
		p.filters = cutEvenly(total, limit)
		return
	}
	if p.pieces > 1 {
		limit = max(budget.totals/p.sumsRowBytes, simd.MaxRows)
	}
	staging := numeric.CeilDiv(stagingCost*p.rows.phases*p.columns.phases, p.windowTaps())
	fewest, best := numeric.CeilDiv(total, limit), 0
	for parts := fewest; parts < fewest+2*threads; parts++ {
		c := cutInto(total, numeric.RoundUp(numeric.CeilDiv(total, parts), 4)) // fewer rows are slow
		if cost := numeric.CeilDiv(p.tiles()*c.parts, threads) * (c.size + staging); best == 0 || cost < best {
			p.filters, best = c, cost
		}
	}
}
