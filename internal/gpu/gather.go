package gpu

import "github.com/tenon/tenon/device/driver"

// Indices is an array of indices on the device.
type Indices struct {
	driver.Region
	Width int // 4 for int32, 8 for int64

	// Fault is a 32-bit word that is set to 1 if an index is bad. It may be nil.
	// A bad index is taken to be 0, so it never leads outside an array.
	Fault driver.Memory
}

// An Axis is one axis of an array in memory. Its stride counts elements.
type Axis struct{ Dim, Stride int }

var (
	gatherElements = declareMovers(moverFamily{name: "gather_elements", depths: []int{4, 4, 4, 4, 2}})
	gatherRows     = declareMovers(moverFamily{name: "gather_rows", depths: []int{2}, groupSize: 128})
)

// lookup mirrors Lookup in kernels/lookup.h.
type lookup struct {
	origin, dim, stride int64
	indexWidth, _       uint32
}

type gatherElementsParams struct {
	origins origins
	lookup  lookup
	count   uint32
	axes    Axes
	strides [3]Strides
}

type gatherRowsParams struct {
	origins origins
	lookup  lookup
	rows    rows
}

// Gather is [Queue.CopyStrided] from a source with a further axis, along which each element's place
// is given by indices, an array of the same shape. A negative index counts from the end.
func (q *Queue) Gather(width int, shape []int, dst, src driver.Region, along Axis, indices Indices) error {
	stride := along.Stride * width
	m := move{width: width, unknownOffset: stride}
	m.Reset(shape)
	m.add(dst, width)
	m.add(src, width)
	m.add(indices.Region, indices.Width)
	m.Simplify()
	l := lookup{dim: int64(along.Dim), stride: int64(stride), indexWidth: uint32(indices.Width)}
	return m.eachPiece(func(piece move) error { return q.gatherPiece(&piece, l, indices.Fault) })
}

func (q *Queue) gatherPiece(m *move, l lookup, fault driver.Memory) error {
	l.origin = int64(m.Offsets[indexOperand])
	memory := [...]driver.Memory{m.memory[dstOperand], m.memory[srcOperand], m.memory[indexOperand], fault}
	if m.inner(indexOperand) == 0 {
		m.widen(2)
	}
	wholeRows := m.inner(indexOperand) == 0 && m.inner(dstOperand) == m.width && m.inner(srcOperand) == m.width
	if wholeRows && l.dim > 0 && m.width < 8 && m.Len() >= smallCopy && m.worthVectors(m.width == 4) {
		p := gatherRowsParams{origins: m.origins(), lookup: l}
		p.rows.cover(m)
		return launchMover(q, gatherRows.of(1), int(p.rows.count), &p, memory[:]...)
	}
	p := gatherElementsParams{origins: m.origins(), lookup: l, count: uint32(m.Len())}
	m.describe(m.Rank, &p.axes, p.strides[:])
	return launchMover(q, gatherElements.of(m.width), int(p.count), &p, memory[:]...)
}
