package movement

import (
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	simd "github.com/tenon/tenon/internal/simd/movement"
)

// A Lookup is a region of indices into one axis of a source.
type Lookup struct {
	Indices unsafe.Pointer // element [0, …, 0]
	Wide    bool           // int64, not int32

	Dim, Stride int // of the source's axis
}

// Take is Copy from a source that has one more axis, along which l gives each element's position.
// The indices have a stride for each axis of shape, which is 0 where they stay the same.
// A negative index counts from the end. If one is outside [-Dim, Dim), Take reports false and
// leaves dst partly written.
func Take(
	tier isa.Tier, width int, shape []int, dst unsafe.Pointer, dstStrides []int,
	src unsafe.Pointer, srcStrides []int, l Lookup, indexStrides []int,
) bool {
	t := gather{tier: tier, dst: dst, src: src, indices: l.Indices, wide: l.Wide, dim: l.Dim, stride: l.Stride * width, cell: width}
	g := &t.grid
	g.Reset(shape)
	if g.Len() == 0 {
		return true
	}
	if l.Dim == 0 {
		return false
	}
	indexWidth := 4
	if l.Wide {
		indexWidth = 8
	}
	g.Operands = lookup + 1
	for i := range shape {
		g.Strides[destination][i], g.Strides[source][i] = dstStrides[i]*width, srcStrides[i]*width
		g.Strides[lookup][i] = indexStrides[i] * indexWidth
	}
	g.Simplify()
	if last := g.Rank - 1; g.Strides[destination][last] == width && g.Strides[source][last] == width && g.Strides[lookup][last] == 0 {
		t.cell, g.Shape[last] = width*g.Shape[last], 1
		g.Merge()
	}
	cells := g.Len()
	t.streaming = Streams(tier, cells*t.cell, cells*t.cell)
	if cost := max(t.cell, 2*cellCost); usesThreads(cells * cost) {
		return t.inParallel(cells, max(2*simd.Lookahead, singleTile/cost))
	}
	return t.run(0, cells)
}

// lookup is the operand of a gather's grid that addresses the indices.
const lookup = source + 1

// A gather is a call of Take, reduced to a walk over cells. Distances are in bytes.
type gather struct {
	tier              isa.Tier
	wide, streaming   bool
	dst, src, indices unsafe.Pointer
	dim, stride, cell int
	grid              loop.Nest
}

// inParallel takes its receiver by value, so that only large calls put one on the heap.
func (t gather) inParallel(cells, grain int) bool {
	var failed atomic.Bool
	parallel.For(cells, grain, func(first, end int) {
		if !t.run(first, end) {
			failed.Store(true)
		}
	})
	return !failed.Load()
}

// A block is some rows of the last two axes. Its arrays have an entry for each operand.
type block struct {
	rows, columns           int
	at, rowStep, columnStep [lookup + 1]int
}

// run moves the cells from first to end, in the order of the grid.
func (t *gather) run(first, end int) bool {
	g := &t.grid
	last, planeRows := g.Rank-1, 1
	columns := g.Shape[last]
	var p block
	for k := range p.at {
		p.columnStep[k] = g.Strides[k][last]
		if last > 0 {
			planeRows, p.rowStep[k] = g.Shape[last-1], g.Strides[k][last-1]
		}
	}
	var offsets offsetList
	var plane loop.Cursor
	plane.Seek(g, max(0, last-1), first/columns/planeRows)
	row, column, ok := first/columns%planeRows, first%columns, true
	for left := end - first; left > 0 && ok; left -= p.rows * p.columns {
		p.rows, p.columns = 1, min(columns-column, left)
		if p.columns == columns {
			p.rows = min(planeRows-row, left/columns)
		}
		for k := range p.at {
			p.at[k] = plane.Offsets[k] + row*p.rowStep[k] + column*p.columnStep[k]
		}
		if t.wide {
			ok = gatherBlock[int64](t, p, &offsets)
		} else {
			ok = gatherBlock[int32](t, p, &offsets)
		}
		if row, column = row+p.rows, 0; row == planeRows {
			row = 0
			plane.Next(g)
		}
	}
	if t.streaming {
		simd.Fence(t.tier)
	}
	return ok
}
