package gemm

import (
	"unsafe"

	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/internal/simd/movement"
)

// An update says what becomes of some sums, as a simd.Tile does. Its matrices have dense rows of the working dtype.
type update struct {
	c, addend   Matrix
	rowBias     unsafe.Pointer
	alpha, beta simd.Scalar
}

var one = simd.ScalarOf(1)

// setTile points the tile at the rows of a and u from i on.
func (w *Worker) setTile(u *update, a Matrix, i int) {
	t := &w.tile
	t.ARow, t.AStep, t.CRow, t.AddendRow = a.Row*w.size, a.Col*w.size, u.c.Row*w.size, u.addend.Row*w.size
	t.A, t.C = unsafe.Add(a.Data, i*t.ARow), unsafe.Add(u.c.Data, i*t.CRow)
	t.Alpha, t.Beta, t.Addend, t.RowBias = u.alpha, u.beta, nil, nil
	if u.addend.Data != nil {
		t.Addend = unsafe.Add(u.addend.Data, i*t.AddendRow)
	}
	if u.rowBias != nil {
		t.RowBias = unsafe.Add(u.rowBias, i*w.size)
	}
}

// nextPass moves the tile past the terms that it has summed, so that the next call adds to them.
func (w *Worker) nextPass() {
	t := &w.tile
	t.A, t.B = unsafe.Add(t.A, t.Depth*t.AStep), unsafe.Add(t.B, t.Depth*t.BStep)
	t.Addend, t.AddendRow, t.Beta, t.RowBias = t.C, t.CRow, one, nil
}

// LacksLoads is true of Intel's cores before those that have AVX-VNNI, on which a tall tile of AVX-512 waits for its loads.
// It is a variable so that tests can reach both kinds of tile.
var LacksLoads = cpuid.CPU.VendorID == cpuid.Intel && !cpuid.CPU.Has(cpuid.AVXVNNI)

// takesWideTiles reports whether tiles of WideRows are the faster across n columns. A last panel that has no partner is slower in them.
func (w *Worker) takesWideTiles(n int) bool {
	const manyPanels = 7
	panels := numeric.CeilDiv(n, w.kernels.NR)
	return LacksLoads && w.kernels.WideRows > 0 && (n%(2*w.kernels.NR) == 0 || panels >= manyPanels)
}

// multiplyPanels applies u to a·b, a few rows and at most pass terms at a time.
func (w *Worker) multiplyPanels(u *update, a Matrix, b panels, m, n, k, pass int, next *prefetchPlan) {
	t, most := &w.tile, w.kernels.MR
	if next.wide {
		most = w.kernels.WideRows
	}
	for i := 0; i < m && n > 0; i += t.Rows {
		w.setTile(u, a, i)
		// Two tiles of medium height are faster than a full one and a thin one, whose few accumulators cannot hide latency.
		if t.Rows = min(m-i, most); m-i > most && m-i < 2*most {
			t.Rows = (m - i + 1) / 2
		}
		t.Cols, t.B, t.BStep, t.BNext = n, b.data, b.step*w.size, b.next*w.size
		for done := 0; ; w.nextPass() {
			t.Depth = min(k-done, pass)
			next.apply(t, i, done)
			w.kernels.Microkernel(t)
			if done += pass; done >= k {
				break
			}
		}
	}
}

// dots applies u to a·b, where the rows of a and the columns of b are dense.
func (w *Worker) dots(u *update, a, b Matrix, m, n, k, pass int) {
	const ahead = 256 // bytes; the CPU's own prefetcher does most of the work
	t, kernels, size := &w.tile, simd.For(w.tier, b.DType), b.DType.Size()
	run, rows := n/simd.Streams, evenPart(m, kernels.DotRows, 1)
	// Where one call cannot do all the rows and terms, a few columns are finished before the next are read.
	most, groups := run, numeric.CeilDiv(m, rows)
	if rows < m || k > pass {
		most = max(1, level1/2/(simd.Streams*k*size))
	}
	columns := func(j, cols, apart int) {
		part := u.from(0, j)
		for i := 0; i < m; i += rows {
			w.setTile(&part, a, i)
			t.Rows, t.Cols, t.AStep, t.CNext, t.Ahead = min(rows, m-i), cols, w.size, apart*w.size, ahead
			t.B, t.BStep, t.BNext, t.BApart = b.From(0, j).Data, size, b.Col*size, apart*b.Col*size
			if t.Lookahead.Pace = 0; rows < m { // each group of rows prefetches a part of the next columns
				t.Ahead = most * t.BNext * (groups + i/rows) / groups
				t.Lookahead.Pace = numeric.CeilDiv(movement.Line, groups) - movement.Line
			}
			for left := k; ; w.nextPass() {
				t.Depth = min(left, pass)
				if kernels.Dots(t); left <= pass {
					break
				}
				left -= pass
				t.Ahead += t.Lookahead.Pace * (pass * size / movement.Line)
			}
		}
	}
	for j := 0; j < run; j += most {
		columns(j, min(most, run-j), run)
	}
	if done := run * simd.Streams; done < n {
		columns(done, n-done, 0)
	}
}
