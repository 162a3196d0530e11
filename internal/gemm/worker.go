package gemm

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/simd/move"
	"github.com/tenon/tenon/internal/simd/product"
	"github.com/tenon/tenon/tensor"
)

// MaxTerms is the most terms that go to one accumulator.
const MaxTerms = 256

// A Worker is one thread's kernels and scratch memory. Its methods use no other thread.
type Worker struct {
	tier    isa.Tier
	dtype   tensor.DType // the working one
	size    int          // of dtype
	kernels product.Kernels
	tile    product.Tile

	panels, rows, sums, bias, spare buffer
	partials                        []buffer
	packed                          block // what panels holds
	plan                            plan  // for Multiply
}

var workers = sync.Pool{New: func() any { return new(Worker) }}

// Acquire returns a worker for products of a dtype. Panels are only for floats.
func Acquire(tier isa.Tier, dt tensor.DType) *Worker {
	w := workers.Get().(*Worker)
	if dt = workingType(dt); w.tier != tier || w.dtype != dt || w.size == 0 {
		w.tier, w.dtype, w.size, w.kernels = tier, dt, dt.Size(), product.Kernels{Rows: 2, Width: 2, Lanes: 1}
		if tensor.FloatTypes.Has(dt) {
			w.kernels = product.For(tier, dt)
		}
	}
	return w
}

// Release ends the use of w.
func (w *Worker) Release() {
	w.tile, w.packed = product.Tile{}, block{}
	workers.Put(w)
}

// Rows returns the rows of C that are computed together. Multiples of it are the most efficient.
func (w *Worker) Rows() int { return w.kernels.Rows }

// Width returns the columns in a panel.
func (w *Worker) Width() int { return w.kernels.Width }

// Lanes returns the columns in a vector.
func (w *Worker) Lanes() int { return w.kernels.Lanes }

// PanelsLen returns the elements that PanelsAt needs for a matrix.
func (w *Worker) PanelsLen(depth, cols int) int {
	return ceilDiv(cols, w.Width()) * w.PanelsAt(nil, depth).Next
}

// PanelsAt lays out panels of some depth in memory that should be aligned to a cache line.
func (w *Worker) PanelsAt(data unsafe.Pointer, depth int) Panels {
	// The gap keeps a row's parts in different cache sets.
	return Panels{data, w.Width(), w.Width(), depth*w.Width() + move.Line/w.size}
}

// InPlace returns b as panels. It must be of the working dtype, with dense rows that are readable as Panels says.
func (w *Worker) InPlace(b Matrix) Panels { return Panels{b.Data, w.Width(), b.Row, w.Width()} }

// Pack converts a depth×cols matrix into panels from PanelsAt.
func (w *Worker) Pack(dst Panels, src Matrix, depth, cols int) {
	if depth == 0 {
		return
	}
	if src.Col == 1 {
		const rowsAhead = 4
		step := src.Row * src.DType.Size()
		w.tile = product.Tile{Cols: cols, Depth: depth, B: src.Data, BStep: step, C: dst.Data, CNext: dst.Next * w.size, Ahead: rowsAhead * step}
		kernels := product.For(w.tier, src.DType)
		kernels.Pack(&w.tile)
		return
	}
	w.clearLastPanel(dst, depth, cols)
	for j := 0; j < cols; j += dst.Width {
		w.Copy(w.matrix(dst.Data, dst.Step).moved(j/dst.Width*dst.Next), src.From(0, j), depth, min(dst.Width, cols-j))
	}
}

// clearLastPanel keeps stale subnormals, which are slow to multiply, out of the lanes past the last column.
func (w *Worker) clearLastPanel(p Panels, depth, cols int) {
	if cols%w.Lanes() != 0 {
		clear(unsafe.Slice((*byte)(unsafe.Add(p.Data, cols/p.Width*p.Next*w.size)), depth*p.Step*w.size))
	}
}

// MultiplyPanels sets the m×n matrix c to alpha·a·b + beta·c, with no planning, copying or blocking for the caches.
// a and c are of the working dtype, and c's rows are dense. Where beta is 0, c is not read.
func (w *Worker) MultiplyPanels(c, a Matrix, b Panels, m, n, k int, alpha, beta float64) {
	u := update{c: c, alpha: product.ScalarOf(alpha)}
	if beta != 0 {
		u.addend, u.beta = c, product.ScalarOf(beta)
	}
	w.strips(&u, a, b, m, n, k, MaxTerms)
}

// An update says what becomes of some sums, as a product.Tile does. Its matrices have dense rows of the working dtype.
type update struct {
	c, addend   Matrix
	rowBias     unsafe.Pointer
	alpha, beta product.Scalar
}

var one = product.ScalarOf(1)

// aim points the tile at the rows of a and u from i on.
func (w *Worker) aim(u *update, a Matrix, i int) {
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

// passes runs a kernel over k terms, at most pass of them at a time, each pass adding to those before.
func (w *Worker) passes(kernel func(*product.Kernels, *product.Tile), kernels *product.Kernels, k, pass int) {
	t := &w.tile
	for {
		t.Depth = min(k, pass)
		if kernel(kernels, t); k <= pass {
			return
		}
		k -= pass
		t.A, t.B = unsafe.Add(t.A, pass*t.AStep), unsafe.Add(t.B, pass*t.BStep)
		t.Addend, t.AddendRow, t.Beta, t.RowBias = t.C, t.CRow, one, nil
	}
}

// strips applies u to a·b, a few rows at a time.
func (w *Worker) strips(u *update, a Matrix, b Panels, m, n, k, pass int) {
	t, most := &w.tile, w.Rows()
	for i := 0; i < m && n > 0; i += t.Rows {
		w.aim(u, a, i)
		// Two middling strips are faster than a full one and a thin one, which has too few sums to hide their latency.
		if t.Rows = min(m-i, most); m-i > most && m-i < 2*most {
			t.Rows = (m - i + 1) / 2
		}
		t.Cols, t.B, t.BStep, t.BNext, t.Ahead = n, b.Data, b.Step*w.size, b.Next*w.size, t.ARow
		w.passes((*product.Kernels).Strip, &w.kernels, k, pass)
	}
}

// dots applies u to a·b, where the rows of a and the columns of b are dense.
func (w *Worker) dots(u *update, a, b Matrix, m, n, k, pass int) {
	const ahead = 256 // bytes; the CPU's own prefetcher does most of the work
	t, kernels, size := &w.tile, product.For(w.tier, b.DType), b.DType.Size()
	run, rows := n/product.Streams, evenPart(m, kernels.DotRows, 1)
	// Where one call cannot do all the rows and terms, a few columns are finished before the next are read.
	most := run
	if rows < m || k > pass {
		most = max(1, level1/2/(product.Streams*k*size))
	}
	columns := func(j, cols, apart int) {
		part := u.from(0, j)
		for i := 0; i < m; i += rows {
			w.aim(&part, a, i)
			t.Rows, t.Cols, t.AStep, t.CNext, t.Ahead = min(rows, m-i), cols, w.size, apart*w.size, ahead
			t.B, t.BStep, t.BNext, t.BApart = b.From(0, j).Data, size, b.Col*size, apart*b.Col*size
			w.passes((*product.Kernels).Dots, &kernels, k, pass)
		}
	}
	for j := 0; j < run; j += most {
		columns(j, min(most, run-j), run)
	}
	if done := run * product.Streams; done < n {
		columns(done, n-done, 0)
	}
}

// matrix returns scratch memory as a matrix with dense rows.
func (w *Worker) matrix(data unsafe.Pointer, row int) Matrix { return Matrix{data, w.dtype, row, 1} }

// scratch returns a matrix in b whose rows fall in different cache sets.
func (w *Worker) scratch(b *buffer, rows, cols int) Matrix {
	if perLine := move.Line / w.size; cols > perLine {
		cols = (ceilDiv(cols, perLine) | 1) * perLine
	}
	return w.matrix(b.get(rows*cols*w.size), cols)
}

// A buffer is scratch memory that grows as needed.
type buffer struct{ bytes []byte }

// get returns n bytes of any content that start on a cache line.
func (b *buffer) get(n int) unsafe.Pointer {
	if len(b.bytes) < n+move.Line {
		b.bytes = make([]byte, n+n/4+move.Line)
	}
	start := unsafe.Pointer(&b.bytes[0])
	return unsafe.Add(start, -uintptr(start)%move.Line)
}
