package movement

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// shortestPlane is in elements. A pack that crosses from one plane to the next is slow.
const shortestPlane = 256

var packedKernels = declare(family{name: "copy_packed", depths: []int{1, 2, 2}})

// packBytes mirrors PACK in the kernel's source.
func packBytes(width int) int {
	if width == 1 {
		return 8
	}
	return gpu.VectorBytes
}

// plane returns the number of elements in the two innermost axes.
func (m *move) plane() int {
	if m.Rank == 1 {
		return m.Shape[0]
	}
	return m.Shape[m.Rank-2] * m.Shape[m.Rank-1]
}

// packs reports whether copyPacked suits m.
func (m *move) packs() bool {
	dense := m.width
	for axis := m.Rank - 1; axis >= 0; axis-- {
		if m.Strides[dstOperand][axis] != dense {
			return false
		}
		dense *= m.Shape[axis]
	}
	if packedKernels.of(m.width).Kernel == nil {
		return false
	}
	neverCrosses := (m.plane()*m.width|gpu.Misalignment(m.memory[dstOperand], m.Offsets[dstOperand]))%packBytes(m.width) == 0
	return neverCrosses || m.plane() >= shortestPlane
}

type packedParams struct {
	origins       origins
	count         uint32
	lead          int32
	row, plane    gpu.Divisor
	step, rowStep int32
	rowMarks      uint32
	planes        gpu.Axes
	strides       gpu.Strides
}

func copyPacked(q *gpu.Queue, m *move) error {
	lead := gpu.Misalignment(m.memory[dstOperand], m.Offsets[dstOperand]) % packBytes(m.width) / m.width
	p := packedParams{
		origins: m.origins(), count: uint32(m.Len()), lead: int32(lead),
		row: gpu.NewDivisor(m.Shape[m.Rank-1]), plane: gpu.NewDivisor(m.plane()), step: int32(m.inner(srcOperand)),
	}
	for at := 0; at < gpu.VectorBytes; at += m.Shape[m.Rank-1] {
		p.rowMarks |= 1 << at
	}
	outer := max(m.Rank-2, 0)
	if m.Rank > 1 {
		p.rowStep = int32(m.Strides[srcOperand][outer])
	}
	p.planes.Set(m.Shape[:outer])
	p.strides.Set(m.Strides[srcOperand][:outer])
	return launch(q, packedKernels.of(m.width), numeric.CeilDiv(lead+m.Len(), packBytes(m.width)/m.width), &p, m.memory[:]...)
}
