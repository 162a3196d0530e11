package gpu

// Rows are measured in bytes.
const (
	shortestRow = 48   // that is worth covering with vectors, when its ends are aligned or nothing else helps
	raggedRow   = 256  // that is, when its ends would need narrow stores that another kernel avoids
	longRow     = 4096 // that can spare slots so that warps write whole cache lines
	cacheLine   = 128
)

// copyRows holds the kernels for each step through the source. Wide elements need none.
var copyRows = [...]struct {
	step   int
	movers *moversByWidth
}{
	{1, declareMovers("copy_rows", []int{2}, "STEP=1")},
	{-1, declareMovers("copy_rows-reverse", []int{2, 2, 2}, "STEP=-1")},
	{2, declareMovers("copy_rows-step2", []int{2, 2, 2}, "STEP=2")},
	{3, declareMovers("copy_rows-step3", []int{2, 2, 2}, "STEP=3")},
	{4, declareMovers("copy_rows-step4", []int{2, 2, 2}, "STEP=4")},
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
	grain      uint32
	slots, fan Divisor
	fanStrides [2]int32
	axes       Axes
	strides    [2]Strides
}

// cover lays slots over the destination's rows.
func (r *rows) cover(m *move) {
	bytes, grain := m.rowBytes(), VectorBytes
	lead := VectorBytes - m.rowAlignment(dstOperand, m.Rank-1)
	if bytes >= longRow {
		grain, lead = cacheLine, cacheLine-1
	}
	slots := CeilDiv(lead+bytes, grain) * (grain / VectorBytes)
	r.count = uint32(m.Len() / m.Shape[m.Rank-1] * slots)
	r.bytes, r.grain, r.slots, r.fan = int32(bytes), uint32(grain), NewDivisor(slots), NewDivisor(1)
	if axis := m.densestSourceAxis(); axis != m.Rank-1 {
		r.fan = NewDivisor(m.Shape[axis])
		r.fanStrides = [2]int32{int32(m.Strides[dstOperand][axis]), int32(m.Strides[srcOperand][axis])}
		m.remove(axis)
	}
	m.describe(m.Rank-1, &r.axes, r.strides[:])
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
