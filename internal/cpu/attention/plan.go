package attention

import (
	"cmp"
	"math"
	"time"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/attention"
	"github.com/tenon/tenon/tensor"
)

const (
	wideBlock, narrowBlock = 96, 128 // keys; the first is a multiple of every tier's tile

	mostPanels = 16        // in a bundle, which is panels that read each block of keys together
	bundleRoom = 128 << 10 // the bytes of queries and results that a bundle should stay within

	// A problem with fewer than enoughTasks for threads has its keys cut into parts.
	enoughTasks = 32
	leastPart   = 1024

	prefetchBytes = 4096

	maxTerms = 256 // to one accumulator
)

// sweepBlocks is the most blocks that go into one running state. Tests lower it.
var sweepBlocks = 128

// A plan is how a problem is cut up. A unit of work is one panel's attention over one part of the keys.
// Units are numbered by batch, part, key head and panel.
type plan struct {
	Problem
	simd.Kernels
	wide bool
	// interleaved makes narrow panels of different key heads alternate at each block, since those heads lie in the same pages.
	interleaved bool
	size        int // of an element of DType

	queryScale, scoreScale float64 // one is Scale, and the other 1

	group                    int // the heads that share a key head
	panelHeads, panelQueries int // the extent of a full panel
	headPanels, panels       int // how many cover a group at one query, and at all
	sharingKeys              int // how many consecutive units read the same memory
	bundle                   int // the most of those that go through it together
	bundleRoom               int

	passDepth       int // the most of a dot product that one call computes
	block           int // keys
	span            int // the most keys that go into one running state
	parts, partKeys int
	valueRows       int // ValueDepth and its padding, in a state

	keysAhead, valuesAhead int // how many rows of each to prefetch
}

func (p *plan) prepare(problem *Problem) {
	p.Problem, p.size, p.group = *problem, problem.DType.Size(), problem.Heads/problem.KeyHeads
	p.CacheType = cmp.Or(p.CacheType, p.DType)
	read := p.CacheType
	if p.DType == tensor.F64 {
		read = p.DType
	}
	p.Kernels, p.block = simd.Narrow(p.Tier, read), narrowBlock
	if p.queryScale, p.scoreScale = p.Scale, 1; math.Abs(p.Scale) > 1 { // it could overflow a query whose scores fit
		p.queryScale, p.scoreScale = 1, p.Scale
	}
	rows := p.group * p.Queries
	if p.wide = rows > p.mostNarrowRows(); p.wide {
		p.Kernels, p.block = simd.Wide(p.Tier, read), wideBlock
	}
	if p.passDepth = maxTerms; !p.wide && p.Tier != isa.Generic {
		p.passDepth *= p.Lanes
	}
	p.span, p.valueRows, p.bundleRoom = sweepBlocks*p.block, p.ValueDepth, bundleRoom
	p.prepareUnit()
	p.shapePanels()
	p.sharingKeys = p.panels
	if p.interleaved = !p.wide && p.KeyHeads > 1 && interleavesHeads(&p.K) && interleavesHeads(&p.V); p.interleaved {
		p.sharingKeys *= p.KeyHeads
	} else if rows == 1 {
		p.block = maxTerms // for longer runs of memory
	}
	p.fitPages()
	p.bundle = max(1, min(mostPanels, p.sharingKeys, p.bundleRoom/(p.Rows*(p.Depth+p.ValueDepth)*max(p.size, 4))))
	p.cutKeys()
	p.keysAhead, p.valuesAhead = numeric.CeilDiv(prefetchBytes, max(p.Depth, 1)*p.size), numeric.CeilDiv(prefetchBytes, p.ValueDepth*p.size)
	if rows > 1 { // the values are read in several passes, each of which fetches its columns of the next block
		p.valuesAhead = p.block
	}
}

func interleavesHeads(a *Array) bool { return 0 < a.Strides[1] && a.Strides[1] < a.Strides[2] }

// mostNarrowRows returns the most queries of a key head for which narrow panels are faster than wide ones. Each of their dot
// products ends with a sum across lanes, which is worth its cost only with many keys.
func (p *plan) mostNarrowRows() int {
	if p.Keys < narrowBlock {
		return p.Rows
	}
	return 2 * p.Rows
}

// panelsPerThread returns how many panels of a key head should stay on one thread. Narrow panels are bound by memory, so one
// thread takes all of them and reads the cache once.
func (p *plan) panelsPerThread() int {
	if p.wide {
		return 1
	}
	return p.panels
}

func (p *plan) cutKeys() {
	wanted := max(1, min(enoughTasks/(p.Batch*p.KeyHeads*p.panels/p.panelsPerThread()), p.Keys/leastPart))
	p.partKeys = numeric.RoundUp(numeric.CeilDiv(max(p.Keys, 1), wanted), p.block)
	p.parts = numeric.CeilDiv(max(p.Keys, 1), p.partKeys)
}

// shapePanels fills panels with queries first or with heads first, whichever needs fewer of them.
func (p *plan) shapePanels() {
	count := func(heads, queries int) int {
		return numeric.CeilDiv(p.group, heads) * numeric.CeilDiv(p.Queries, queries)
	}
	p.panelQueries = min(p.Queries, p.Rows)
	p.panelHeads = min(p.group, p.Rows/p.panelQueries)
	heads := min(p.group, p.Rows)
	if queries := min(p.Queries, p.Rows/heads); count(heads, queries) < count(p.panelHeads, p.panelQueries) {
		p.panelHeads, p.panelQueries = heads, queries
	}
	p.headPanels, p.panels = numeric.CeilDiv(p.group, p.panelHeads), count(p.panelHeads, p.panelQueries)
}

func (p *plan) units() int { return p.Batch * p.KeyHeads * p.parts * p.panels }

// grain returns how many units a thread should take at least, which is all of them if threads would not repay.
func (p *plan) grain() int {
	const termsPerNanosecond, unitOverhead, leastWork, plenty = 32, 200, 4 * time.Microsecond, time.Second
	// Fewer than 4 rows count as 4, because reading the cache then takes longer than the arithmetic.
	terms := float64(max(p.panelHeads*p.panelQueries, 4)) * float64(min(p.partKeys, p.Keys)) * float64(p.Depth+p.ValueDepth+16)
	if p.Unit != nil {
		terms /= 2
	}
	unit := min(terms/termsPerNanosecond+unitOverhead, float64(plenty))
	if !parallel.Repays(time.Duration(min(unit*float64(p.units()), float64(plenty)))) {
		return p.units()
	}
	// Whole bundles convert and fetch the keys least often, but each thread needs several grains to even out the load.
	grainsEach := 8
	if p.interleaved {
		grainsEach = 1
	}
	return numeric.RoundUp(max(1, int(float64(leastWork)/unit), min(p.bundle, p.units()/(grainsEach*parallel.Threads()))), p.panelsPerThread())
}

// A region is the queries of a panel: some heads of one group, at some positions. Its rows are numbered by head first.
type region struct {
	batch, keyHead int
	head, heads    int
	query, queries int
}

func (r *region) rows() int { return r.heads * r.queries }

// locate returns a unit's queries and its part of the keys.
func (p *plan) locate(unit int) (r region, part int) {
	panel, rest := unit%p.panels, unit/p.panels
	r.keyHead, rest = rest%p.KeyHeads, rest/p.KeyHeads
	r.batch, part = rest/p.parts, rest%p.parts
	inGroup := panel % p.headPanels * p.panelHeads
	r.head, r.heads = r.keyHead*p.group+inGroup, min(p.panelHeads, p.group-inGroup)
	r.query = panel / p.headPanels * p.panelQueries
	r.queries = min(p.panelQueries, p.Queries-r.query)
	return r, part
}

// visible returns how many keys a query can see, mask aside.
func (p *plan) visible(query int) int {
	if p.Causal {
		return max(query+1+p.Keys-p.Queries, 0)
	}
	return p.Keys
}

// A layout says where an array of a panel has row i's element x: at i*row + x*step.
type layout struct {
	row, step int
	pitch     int // as the kernels take it
	length    int // of the array, padding included
}

// layoutOf returns the layout of an array with some rows of n elements.
func (p *plan) layoutOf(rows, n int) layout {
	pitch := (rows + p.Lanes - 1) &^ (p.Lanes - 1)
	if p.wide {
		return layout{row: 1, step: pitch, pitch: pitch, length: n * pitch}
	}
	return layout{row: n, step: 1, pitch: n, length: rows * n}
}

// scoresOf returns the layout of some rows' scores, whose narrow rows are padded to whole vectors.
func (p *plan) scoresOf(rows, keys int) layout {
	if !p.wide {
		keys = (keys + p.Lanes - 1) &^ (p.Lanes - 1)
	}
	return p.layoutOf(rows, keys)
}
