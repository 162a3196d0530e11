package gpu

import "github.com/tenon/tenon/device/driver"

var (
	fillRows     = declareMovers(moverFamily{name: "fill", depths: []int{4, 4, 4, 4, 4}})
	fillElements = fillRows.sibling("fill_elements")
)

type fillParams struct {
	origin int64
	value  [VectorBytes]byte
	rows   rows
}

// Fill implements [driver.StridedCopier].
func (q *Queue) Fill(element []byte, shape []int, dst driver.Region) error {
	m := move{width: len(element)}
	m.Reset(shape)
	m.add(dst, m.width)
	m.Simplify()
	value := repeated(element)
	return m.eachPiece(func(piece move) error { return q.fillPiece(&piece, value) })
}

func (q *Queue) fillPiece(m *move, value [VectorBytes]byte) error {
	m.widen(1)
	p, movers := fillParams{origin: int64(m.Offsets[dstOperand]), value: value}, fillRows
	if m.width < VectorBytes && m.inner(dstOperand) == m.width && m.worthVectors(m.width >= 4) {
		p.rows.cover(m)
	} else {
		p.rows.count, movers = uint32(m.Len()), fillElements
		m.describe(m.Rank, &p.rows.axes, p.rows.strides[:1])
	}
	return launchMover(q, movers.of(m.width), int(p.rows.count), &p, m.memory[dstOperand])
}

// repeated returns a vector of copies of element.
func repeated(element []byte) (vector [VectorBytes]byte) {
	for at := 0; at < VectorBytes; at += len(element) {
		copy(vector[at:], element)
	}
	return vector
}
