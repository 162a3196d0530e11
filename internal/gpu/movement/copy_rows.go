package movement

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// The shortest rows, in bytes, that are copied by whole vectors.
const (
	shortestRow = 48  // if their ends are aligned, or no other kernel suits
	raggedRow   = 256 // if their ends need narrow stores, which another kernel avoids
)

type rowsCopier struct {
	step    int // through the source, in elements
	kernels *kernelsByWidth
}

// For a step of 1, one kernel serves every width. Elements of 8 bytes or more are fast enough one at a time.
var rowsKernels = [...]rowsCopier{
	declareRows("copy_rows", 1, 2),
	declareRows("copy_rows-reverse", -1, 2, 2, 2),
	declareRows("copy_rows-step2", 2, 2, 2, 2),
	declareRows("copy_rows-step3", 3, 1, 1, 1),
	declareRows("copy_rows-step4", 4, 1, 1, 1),
}

func declareRows(name string, step int, depths ...int) rowsCopier {
	return rowsCopier{step, declare(family{
		name: name, depths: depths, groupSize: 128, defines: []string{gpu.Define("STEP", step)},
	})}
}

// rowsKernel returns the kernel that copies m's rows by whole vectors, if one suits.
func (m *move) rowsKernel() (kernel, bool) {
	if m.width == gpu.VectorBytes || !m.worthVectors(m.width >= 4 || m.packs()) {
		return kernel{}, false
	}
	for _, rows := range rowsKernels {
		if m.inner(srcOperand) == rows.step*m.width {
			if rows.step == 1 {
				return rows.kernels.of(1), true
			}
			k := rows.kernels.of(m.width)
			return k, k.Kernel != nil
		}
	}
	return kernel{}, false
}

// worthVectors reports whether the destination's rows are long enough to be covered with vectors.
func (m *move) worthVectors(hasGoodAlternative bool) bool {
	if m.rowBytes() >= raggedRow {
		return true
	}
	aligned := (m.rowAlignment(dstOperand, m.Rank-1)|m.rowBytes())%gpu.VectorBytes == 0
	return m.rowBytes() >= shortestRow && (aligned || !hasGoodAlternative)
}

// rows mirrors Rows in kernels/rows.h.
type rows struct {
	count             uint32
	bytes             int32
	slots, interleave gpu.Divisor
	interleaveStrides [3]int32
	axes              gpu.Axes
	strides           [3]gpu.Strides
}

// cover divides the destination's rows into aligned 16-byte slots, one for each position of the grid.
func (r *rows) cover(m *move) {
	lead := gpu.VectorBytes - m.rowAlignment(dstOperand, m.Rank-1)
	slots := numeric.CeilDiv(lead+m.rowBytes(), gpu.VectorBytes)
	r.count = uint32(m.Len() / m.Shape[m.Rank-1] * slots)
	r.bytes, r.slots, r.interleave = int32(m.rowBytes()), gpu.NewDivisor(slots), gpu.NewDivisor(1)
	if axis := m.densestSourceAxis(); axis != m.Rank-1 {
		r.interleave = gpu.NewDivisor(m.Shape[axis])
		for k := range m.Operands {
			r.interleaveStrides[k] = int32(m.Strides[k][axis])
		}
		m.remove(axis)
	}
	m.describe(m.Rank-1, &r.axes, r.strides[:m.Operands])
}

type rowsParams struct {
	origins origins
	rows    rows
}

func copyRows(q *gpu.Queue, m *move, k kernel) error {
	p := rowsParams{origins: m.origins()}
	p.rows.cover(m)
	return launch(q, k, int(p.rows.count), &p, m.memory[:]...)
}
