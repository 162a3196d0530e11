package gemm

import (
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/internal/simd/movement"
)

// A forecast has each strip prefetch the rows that a later one will need, evenly over its work.
// The zero value prefetches nothing.
type forecast struct {
	first              simd.Lookahead
	perRow             int // bytes from one strip's share to the next, for each of its rows
	perTerm, panelTerm int // how far a pass and a panel go for each term, in 1/fine bytes
}

// fine keeps a panel's share of a term from rounding to nothing.
const fine = 256

// forecastA plans to fetch the rows of a that are multiplied next, or copied next.
func (w *Worker) forecastA(p *plan, a Matrix, n, k int) forecast {
	switch {
	case k*w.size < movement.Line, p.method != packed && (p.method != inPlace || p.M <= fewRows):
		return forecast{}
	case p.copyA:
		return w.forecast(a, groupRows, n, k, p.method == packed)
	}
	return w.forecast(a, w.kernels.Rows, n, k, p.method == packed)
}

// forecast plans to fetch k elements of each row of m from the i'th on, during strips of n columns.
func (w *Worker) forecast(m Matrix, i, n, k int, isPacked bool) forecast {
	size, rows := m.DType.Size(), w.kernels.Rows
	if m.Col != 1 { // nothing useful is fetched, but the loops with a lookahead are the faster
		return forecast{first: simd.Lookahead{At: uintptr(m.Data)}}
	}
	f := forecast{perRow: m.Row * size, perTerm: size * fine}
	f.first.At = uintptr(m.Data) + uintptr(i*f.perRow)
	panels := numeric.CeilDiv(n, w.kernels.Width)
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
	f.first.Pace = numeric.CeilDiv(f.panelTerm*(movement.Line/w.size), fine) - rows*f.first.Line
	return f
}

// skip moves on by some rows.
func (f *forecast) skip(rows int) { f.first.At += uintptr(rows * f.perRow) }

// aim sets the lookahead of the strip at row i, which has done some terms.
func (f *forecast) aim(t *simd.Tile, i, done int) {
	t.Lookahead = f.first
	t.Lookahead.At += uintptr(i*f.perRow + done*f.perTerm/fine)
	t.Lookahead.Panel += t.Depth * f.panelTerm / fine
}
