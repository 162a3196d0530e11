package movement

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
)

var (
	gatherElements = declare(family{name: "gather_elements", depths: []int{4, 4, 4, 4, 2}})
	gatherRows     = declare(family{name: "gather_rows", depths: []int{2}, groupSize: 128})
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
	axes    gpu.Axes
	strides [3]gpu.Strides
}

type gatherRowsParams struct {
	origins origins
	lookup  lookup
	rows    rows
}

// Gather sets dst to the elements of src at indices along an axis, which the axes of indices replace.
// A negative index counts from the end. A bad one is taken to be 0, and sets the 32-bit word at fault, which may be nil.
func Gather(q *gpu.Queue, dst, src, indices gpu.Operand, axis int, fault driver.Memory) error {
	var srcStrides, indexStrides [loop.MaxRank]int
	copy(srcStrides[:], src.Strides[:axis])
	copy(srcStrides[axis+len(indices.Shape):], src.Strides[axis+1:])
	copy(indexStrides[axis:], indices.Strides)
	return gather(q, &dst, &src, &indices, srcStrides[:], indexStrides[:], axis, fault)
}

// TakeAlong is [Gather] with an index for each element of dst.
func TakeAlong(q *gpu.Queue, dst, src, indices gpu.Operand, axis int, fault driver.Memory) error {
	var srcStrides [loop.MaxRank]int
	copy(srcStrides[:], src.Strides)
	srcStrides[axis] = 0
	return gather(q, &dst, &src, &indices, srcStrides[:], indices.Strides, axis, fault)
}

// gather takes the strides of src and indices along each axis of dst. Those of src are 0 where an index decides.
func gather(q *gpu.Queue, dst, src, indices *gpu.Operand, srcStrides, indexStrides []int, axis int, fault driver.Memory) error {
	width, indexWidth := dst.DType.Size(), indices.DType.Size()
	m := move{width: width, unknownOffset: src.Strides[axis] * width}
	m.Reset(dst.Shape)
	m.add(dst.Region, width)
	m.addWithStrides(&src.Region, srcStrides, width)
	m.addWithStrides(&indices.Region, indexStrides, indexWidth)
	m.Simplify()
	l := lookup{dim: int64(src.Shape[axis]), stride: int64(m.unknownOffset), indexWidth: uint32(indexWidth)}
	return m.eachPiece(func(piece move) error { return gatherPiece(q, &piece, l, fault) })
}

func gatherPiece(q *gpu.Queue, m *move, l lookup, fault driver.Memory) error {
	l.origin = int64(m.Offsets[indexOperand])
	memory := [...]driver.Memory{m.memory[dstOperand], m.memory[srcOperand], m.memory[indexOperand], fault}
	if m.inner(indexOperand) == 0 {
		m.widen(2)
	}
	wholeRows := m.inner(indexOperand) == 0 && m.inner(dstOperand) == m.width && m.inner(srcOperand) == m.width
	if wholeRows && l.dim > 0 && m.width < 8 && m.Len() >= smallCopy && m.worthVectors(m.width == 4) {
		p := gatherRowsParams{origins: m.origins(), lookup: l}
		p.rows.cover(m)
		return launch(q, gatherRows.of(1), int(p.rows.count), &p, memory[:]...)
	}
	p := gatherElementsParams{origins: m.origins(), lookup: l, count: uint32(m.Len())}
	m.describe(m.Rank, &p.axes, p.strides[:])
	return launch(q, gatherElements.of(m.width), int(p.count), &p, memory[:]...)
}
