package gemm

import (
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/internal/simd/movement"
)

// A prefetchPlan has each call of the microkernel prefetch the rows of A that a later call will need, evenly over its work.
// The zero value prefetches nothing.
type prefetchPlan struct {
	first              simd.Lookahead
	wide               bool // whether the tiles have WideRows
	perRow             int  // the bytes that the address moves for each row of A
	perTerm, panelTerm int  // how far it moves between passes and between panels, for each term, in 1/fixedPoint bytes
}

// fixedPoint scales the steps for each term, which can be less than a byte.
const fixedPoint = 256

// planPrefetchA plans to fetch k elements of the rows of a that are multiplied next, or copied next, while the microkernel
// works through n columns.
func (w *Worker) planPrefetchA(p *plan, a Matrix, n, k int) prefetchPlan {
	if k*w.size < movement.Line || p.method != packed && (p.method != inPlace || p.M <= fewRows) {
		return prefetchPlan{}
	}
	f := prefetchPlan{first: simd.Lookahead{At: uintptr(a.Data)}, wide: w.takesWideTiles(n)}
	if a.Col != 1 { // nothing useful is fetched, but the loops with a lookahead are the faster
		return f
	}
	size, rows, panels := a.DType.Size(), w.kernels.MR, numeric.CeilDiv(n, w.kernels.NR)
	if f.wide {
		rows, panels = w.kernels.WideRows, panels/2
	}
	if f.perRow, f.perTerm = a.Row*size, size*fixedPoint; p.copyA {
		f.skip(groupRows)
	} else {
		f.skip(rows)
	}
	switch {
	case panels >= rows && p.method == packed: // a row for each panel
		f.first.Panel, f.first.Pace = f.perRow, movement.Line*size/w.size
		return f
	case a.Row == k: // one run, which memory delivers faster than several
		f.first.Line, f.perTerm = movement.Line, rows*f.perTerm
	default:
		f.first.Line = f.perRow
	}
	f.panelTerm = numeric.CeilDiv(f.perTerm, panels)
	f.first.Pace = numeric.CeilDiv(f.panelTerm*(movement.Line/w.size), fixedPoint) - rows*f.first.Line
	return f
}

// skip moves on by some rows.
func (f *prefetchPlan) skip(rows int) { f.first.At += uintptr(rows * f.perRow) }

// apply sets the lookahead of the tile at row i, of which some terms are done.
func (f *prefetchPlan) apply(t *simd.Tile, i, done int) {
	t.Lookahead = f.first
	t.Lookahead.At += uintptr(i*f.perRow + done*f.perTerm/fixedPoint)
	t.Lookahead.Panel += t.Depth * f.panelTerm / fixedPoint
}
