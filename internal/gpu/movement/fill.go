package movement

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

var (
	fillRows     = declare(family{name: "fill", depths: []int{4, 4, 4, 4, 4}})
	fillElements = fillRows.sibling("fill_elements")
)

type fillParams struct {
	origin int64
	value  [gpu.VectorBytes]byte
	rows   rows
}

// Fill is the Fill of a [driver.StridedCopier].
func Fill(q *gpu.Queue, element []byte, shape []int, dst driver.Region) error {
	m := move{width: len(element)}
	m.Reset(shape)
	m.add(dst, m.width)
	m.Simplify()
	value := repeated(element)
	return m.eachPiece(func(piece move) error { return fillPiece(q, &piece, value) })
}

func fillPiece(q *gpu.Queue, m *move, value [gpu.VectorBytes]byte) error {
	m.widen(1)
	p, kernels := fillParams{origin: int64(m.Offsets[dstOperand]), value: value}, fillRows
	if m.width < gpu.VectorBytes && m.inner(dstOperand) == m.width && m.worthVectors(m.width >= 4) {
		p.rows.cover(m)
	} else {
		p.rows.count, kernels = uint32(m.Len()), fillElements
		m.describe(m.Rank, &p.rows.axes, p.rows.strides[:1])
	}
	return launch(q, kernels.of(m.width), int(p.rows.count), &p, m.memory[dstOperand])
}

// repeated returns a vector of copies of element.
func repeated(element []byte) (vector [gpu.VectorBytes]byte) {
	for at := 0; at < gpu.VectorBytes; at += len(element) {
		copy(vector[at:], element)
	}
	return vector
}
