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
	perRow             int // the bytes that the address moves for each row of A
	perTerm, panelTerm int // how far it moves between passes and between panels, for each term, in 1/fixedPoint bytes
}

// fixedPoint scales the steps for each term, which can be less than a byte.
const fixedPoint = 256

// planPrefetchA plans to fetch the rows of a that are multiplied next, or copied next.
func (w *Worker) planPrefetchA(p *plan, a Matrix, n, k int) prefetchPlan {
	switch {
	case k*w.size < movement.Line, p.method != packed && (p.method != inPlace || p.M <= fewRows):
		return prefetchPlan{}
	case p.copyA:
		return w.planPrefetch(a, groupRows, n, k, p.method == packed)
	}
	return w.planPrefetch(a, w.kernels.MR, n, k, p.method == packed)
}

// planPrefetch plans to fetch k elements of each row of m from the i'th on, while the microkernel works through n columns.
func (w *Worker) planPrefetch(m Matrix, i, n, k int, isPacked bool) prefetchPlan {
	size, rows := m.DType.Size(), w.kernels.MR
	if m.Col != 1 { // nothing useful is fetched, but the loops with a lookahead are the faster
		return prefetchPlan{first: simd.Lookahead{At: uintptr(m.Data)}}
	}
	f := prefetchPlan{perRow: m.Row * size, perTerm: size * fixedPoint}
	f.first.At = uintptr(m.Data) + uintptr(i*f.perRow)
	panels := numeric.CeilDiv(n, w.kernels.NR)
	switch {
	case panels >= rows && isPacked: // a row for each panel
		f.first.Panel, f.first.Pace = f.perRow, movement.Line*size/w.size
		return f
	case m.Row == k: // one run, which memory delivers faster than several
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
