package gpu

import (
	"strconv"

	"github.com/tenon/tenon/internal/core/numeric"
)

// Rows are measured in bytes.
const (
	shortestRow = 48  // that is worth covering with vectors, when its ends are aligned or nothing else helps
	raggedRow   = 256 // that is, when its ends would need narrow stores that another kernel avoids
)

type rowsCopier struct {
	step   int // through the source, in elements
	movers *moversByWidth
}

// A step of 1 is the same for every width. Elements of 8 bytes or more do well enough one at a time.
var copyRows = [...]rowsCopier{
	declareRows("copy_rows", 1, 2),
	declareRows("copy_rows-reverse", -1, 2, 2, 2),
	declareRows("copy_rows-step2", 2, 2, 2, 2),
	declareRows("copy_rows-step3", 3, 1, 1, 1),
	declareRows("copy_rows-step4", 4, 1, 1, 1),
}

func declareRows(name string, step int, depths ...int) rowsCopier {
	return rowsCopier{step, declareMovers(moverFamily{
		name: name, depths: depths, groupSize: 128, defines: []string{"STEP=" + strconv.Itoa(step)},
	})}
}

// rowsKernel returns the kernel that copies m's rows by whole vectors, if one suits.
func (m *move) rowsKernel() (mover, bool) {
	if m.width == VectorBytes || !m.worthVectors(m.width >= 4 || m.packs()) {
		return mover{}, false
	}
	for _, rows := range copyRows {
		if m.inner(srcOperand) == rows.step*m.width {
			if rows.step == 1 {
				return rows.movers.of(1), true
			}
			k := rows.movers.of(m.width)
			return k, k.kernel != nil
		}
	}
	return mover{}, false
}

// worthVectors reports whether the destination's rows are long enough to be covered with vectors.
func (m *move) worthVectors(hasGoodAlternative bool) bool {
	if m.rowBytes() >= raggedRow {
		return true
	}
	aligned := (m.rowAlignment(dstOperand, m.Rank-1)|m.rowBytes())%VectorBytes == 0
	return m.rowBytes() >= shortestRow && (aligned || !hasGoodAlternative)
}

// rows mirrors Rows in kernels/rows.h.
type rows struct {
	count      uint32
	bytes      int32
	slots, fan Divisor
	fanStrides [3]int32
	axes       Axes
	strides    [3]Strides
}

// cover lays slots over the destination's rows.
func (r *rows) cover(m *move) {
	lead := VectorBytes - m.rowAlignment(dstOperand, m.Rank-1)
	slots := numeric.CeilDiv(lead+m.rowBytes(), VectorBytes)
	r.count = uint32(m.Len() / m.Shape[m.Rank-1] * slots)
	r.bytes, r.slots, r.fan = int32(m.rowBytes()), NewDivisor(slots), NewDivisor(1)
	if axis := m.densestSourceAxis(); axis != m.Rank-1 {
		r.fan = NewDivisor(m.Shape[axis])
		for k := range m.Operands {
			r.fanStrides[k] = int32(m.Strides[k][axis])
		}
		m.remove(axis)
	}
	m.describe(m.Rank-1, &r.axes, r.strides[:m.Operands])
}

type rowsParams struct {
	origins origins
	rows    rows
}

func (q *Queue) copyRows(m *move, k mover) error {
	p := rowsParams{origins: m.origins()}
	p.rows.cover(m)
	return launchMover(q, k, int(p.rows.count), &p, m.memory[:]...)
}
