package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/internal/simd/movement"
)

// panels hold a matrix of the working dtype, cut into runs of the NR columns.
// Element (k, j) is j/NR*next + k*step + j%NR elements from data.
type panels struct {
	data       unsafe.Pointer
	step, next int
}

// A block names a part of B.
type block struct{ offset, k, j, cols int }

// A prepared block of B is in the form that the plan's method reads.
type prepared struct {
	columns     Matrix
	first, rest panels
	cols        int // in first
}

// prepare readies some rows of the task's columns of B, from k on.
func (w *Worker) prepare(b *prepared, t *task, k, depth int) {
	b.columns, b.cols = t.b.From(k, 0), t.n
	switch t.method {
	case packed:
		b.first = w.packOnce(t, k, depth, 0)
	case inPlace:
		b.first = panels{b.columns.Data, t.b.Row, w.kernels.NR}
		if t.overruns(w, b.columns.Data, depth, t.n) {
			b.cols -= t.n % w.kernels.NR
			b.rest = w.packOnce(t, k, depth, b.cols)
		}
	case portable:
		// Gonum's order of summation depends on where a column starts, so all must start alike.
		const alignment = 16
		step := numeric.RoundUp(depth, alignment/w.size)
		if w.isNative(t.b.T()) && uintptr(b.columns.Data)%alignment == 0 && (t.n == 1 || t.b.Col*w.size%alignment == 0) {
			return
		}
		rows := w.scratch(&w.panels, t.n, step)
		w.Copy(rows, b.columns.T(), t.n, depth)
		b.columns = rows.T()
	}
}

// overruns reports whether a block cannot be read in place. The kernels read whole vectors,
// which is harmless except at the very end of B.
func (p *plan) overruns(w *Worker, b unsafe.Pointer, depth, cols int) bool {
	reach := max(0, (depth-1)*p.B.Row) + (cols+w.kernels.Lanes-1)&-w.kernels.Lanes
	return uintptr(b)+uintptr(reach*w.size) > p.endOfB
}

// packOnce returns a block of B from one of the task's columns on. It packs it unless the last task did.
func (w *Worker) packOnce(t *task, k, depth, j int) panels {
	wanted, width := block{t.offset, k, t.j + j, t.n - j}, w.kernels.NR
	next := depth*width + movement.Line/w.size // the gap keeps the parts of a row in different cache sets
	p := panels{w.panels.get(numeric.CeilDiv(wanted.cols, width) * next * w.size), width, next}
	if wanted != w.packed && depth > 0 && wanted.cols > 0 {
		w.pack(p, t.b.From(k, j), depth, wanted.cols)
		w.packed = wanted
	}
	return p
}

func (w *Worker) pack(dst panels, src Matrix, depth, cols int) {
	if src.Col == 1 {
		const rowsAhead = 8
		t := &w.tile
		t.Cols, t.Depth, t.B, t.BStep = cols, depth, src.Data, src.Row*src.DType.Size()
		t.C, t.CNext, t.Ahead = dst.data, dst.next*w.size, rowsAhead*t.BStep
		simd.For(w.tier, src.DType).Pack(t)
		return
	}
	for j, width := 0, w.kernels.NR; j < cols; j += width {
		panel, n := w.matrix(dst.data, dst.step).moved(j/width*dst.next), min(width, cols-j)
		if n%w.kernels.Lanes != 0 { // stale subnormals past the last column would be slow to multiply
			clear(unsafe.Slice((*byte)(panel.Data), depth*dst.step*w.size))
		}
		w.Copy(panel, src.From(0, j), depth, n)
	}
}
