// Package movement runs the GPU kernels that move bytes: strided copies, fills, gathers, padding and concatenation.
// It also has scatters, which may combine what they move.
//
// A copy merges axes, joins elements into the widest that alignment allows, and takes the first
// of these that suits:
//
//	copy_rows      long rows at any alignment, reversed, or with a step of up to 4
//	copy_tiles     transposes, through shared memory
//	copy_elements  in blocks, for the transposes that tiles do not suit
//	copy_packed    short rows of narrow elements, into a dense destination
//	copy_elements  everything else, including aligned rows, whose elements have become 16 bytes wide
//
// A kernel may read the gaps within its source's span, but nothing outside that span,
// and it writes only the destination's elements.
package movement

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// The operands of a move.
const (
	dstOperand = iota
	srcOperand
	indexOperand // says where in the source to look, if anything does
)

// A move is a loop nest whose offsets and strides count bytes, so that its elements can be joined into wider ones.
type move struct {
	loop.Nest
	width  int
	memory [3]driver.Memory // the kernel's pointers

	// unknownOffset bounds the alignment of an offset that the device adds to an operand's:
	// it is the bitwise or of the strides that the offset is made of.
	unknownOffset int
}

// add adds an operand of the walk's shape.
func (m *move) add(r driver.Region, width int) { m.addWithStrides(&r, r.Strides, width) }

// addWithStrides is add, with strides in place of those of r.
func (m *move) addWithStrides(r *driver.Region, strides []int, width int) {
	k := m.Operands
	m.Operands++
	m.memory[k], m.Offsets[k] = r.Memory, r.Offset*width
	for axis, stride := range strides[:m.Rank] {
		m.Strides[k][axis] = stride * width
	}
}

// inner returns operand k's stride along the innermost axis.
func (m *move) inner(k int) int { return m.Strides[k][m.Rank-1] }

// rowBytes returns the size of the innermost axis's elements together.
func (m *move) rowBytes() int { return m.Shape[m.Rank-1] * m.width }

// rowAlignment returns the alignment, up to a vector's size, of the start of every row of operand k along an axis.
func (m *move) rowAlignment(k, axis int) int {
	bits := gpu.Misalignment(m.memory[k], m.Offsets[k])
	if k == srcOperand {
		bits |= m.unknownOffset
	}
	for other, stride := range m.Strides[k][:m.Rank] {
		if other != axis {
			bits |= stride
		}
	}
	return widestDividing(bits)
}

// widestDividing returns the largest power of two, up to a vector's size, that divides every number or-ed into bits.
func widestDividing(bits int) int {
	bits |= gpu.VectorBytes
	return bits & -bits
}

// widen joins neighbouring elements into the widest that the first few operands can all access whole.
func (m *move) widen(operands int) {
	last := m.Rank - 1
	bits := m.rowBytes()
	for k := range operands {
		if m.inner(k) != m.width {
			return
		}
		bits |= m.rowAlignment(k, last)
	}
	wide := widestDividing(bits)
	if wide <= m.width {
		return
	}
	m.Shape[last], m.width = m.rowBytes()/wide, wide
	for k := range operands {
		m.Strides[k][last] = wide
	}
	if m.Shape[last] == 1 && last > 0 {
		m.Rank--
	}
}

// remove takes an axis out of the walk.
func (m *move) remove(axis int) {
	for ; axis < m.Rank-1; axis++ {
		m.Swap(axis, axis+1)
	}
	m.Rank--
}

// describe writes the first rank axes into a kernel's parameters, with the strides of len(strides) operands.
func (m *move) describe(rank int, axes *gpu.Axes, strides []gpu.Strides) {
	axes.Set(m.Shape[:rank])
	for k := range strides {
		strides[k].Set(m.Strides[k][:rank])
	}
}

// launch launches enough groups to take count positions.
func launch[P any](q *gpu.Queue, k kernel, count int, params *P, memory ...driver.Memory) error {
	f, err := q.Function(k.Kernel)
	if err != nil {
		return err
	}
	return gpu.Launch(q, f, numeric.CeilDiv(count, f.GroupSize*k.depth), params, memory...)
}

// eachPiece calls run with each piece of m that fits 32-bit indices, to change as it likes.
func (m *move) eachPiece(run func(piece move) error) error {
	for pieces := gpu.Split(&m.Nest, gpu.IndexLimit()); pieces.Next(&m.Nest); {
		piece := *m
		piece.Merge()
		if err := run(piece); err != nil {
			return err
		}
	}
	return nil
}
