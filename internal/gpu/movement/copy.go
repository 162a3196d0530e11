package movement

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// smallCopy is the number of elements under which a launch costs more than any kernel's work.
const smallCopy = 4096

// tinyCopy is the number of elements up to which planning a copy costs more than it could save.
const tinyCopy = 64

var elementsKernels = declare(family{name: "copy_elements", depths: []int{4, 4, 4, 4, 1}})

// Copy is the CopyStrided of a [driver.StridedCopier].
func Copy(q *gpu.Queue, width int, shape []int, dst, src driver.Region) error {
	var p elementsParams
	if p.describeTiny(width, shape, &dst, &src) {
		return launch(q, elementsKernels.of(width), int(p.count), &p, dst.Memory, src.Memory, nil)
	}
	m := move{width: width}
	m.Reset(shape)
	m.add(dst, width)
	m.add(src, width)
	return copyMove(q, &m)
}

func copyMove(q *gpu.Queue, m *move) error {
	m.Simplify()
	if gpu.Fits(&m.Nest, gpu.IndexLimit()) {
		return copyPiece(q, m)
	}
	return m.eachPiece(func(piece move) error { return copyPiece(q, &piece) })
}

// copyPiece picks the kernel. Each is tried only where those before it do not suit.
func copyPiece(q *gpu.Queue, m *move) error {
	m.widen(2)
	if m.Len() < smallCopy {
		return copyElements(q, m)
	}
	if m.inner(dstOperand) == m.width {
		if rows, ok := m.rowsKernel(); ok {
			return copyRows(q, m, rows)
		}
		if axis, ok := m.transposedAxis(); ok {
			return copyTiles(q, m, axis)
		}
	}
	if near, far, ok := m.blockedAxes(); ok {
		return copyBlocks(q, m, near, far)
	}
	if m.packs() {
		return copyPacked(q, m)
	}
	return copyElements(q, m)
}

// origins mirrors Origins in kernels/copy.h.
type origins struct {
	dst, src        int64
	srcLow, srcHigh int32
}

func (m *move) origins() origins {
	low, high := 0, m.width
	for axis, stride := range m.Strides[srcOperand][:m.Rank] {
		reach := stride * (m.Shape[axis] - 1)
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return origins{int64(m.Offsets[dstOperand]), int64(m.Offsets[srcOperand]), int32(low), int32(high)}
}

// densestSourceAxis returns the axis with the smallest stride in the source, other than 0.
// That is the innermost axis unless the copy transposes.
func (m *move) densestSourceAxis() int {
	if axis := loop.DensestAxis(m.Strides[srcOperand][:m.Rank]); axis >= 0 {
		return axis
	}
	return m.Rank - 1
}

type elementsParams struct {
	origins origins
	count   uint32
	axes    gpu.Axes
	strides [2]gpu.Strides
}

// describeTiny reports whether a copy is too small to be worth planning, and if so fills in p with its axes as they are.
func (p *elementsParams) describeTiny(width int, shape []int, dst, src *driver.Region) bool {
	count, widest := 1, 0
	for axis, dim := range shape {
		count, widest = count*dim, widest|numeric.Abs(dst.Strides[axis])|numeric.Abs(src.Strides[axis])
	}
	if count > tinyCopy || widest >= gpu.IndexLimit()/(tinyCopy*gpu.VectorBytes) {
		return false
	}
	p.origins.dst, p.origins.src, p.count = int64(dst.Offset*width), int64(src.Offset*width), uint32(count)
	p.axes.Set(shape)
	for axis := range shape {
		at := len(shape) - 1 - axis
		p.strides[dstOperand][at], p.strides[srcOperand][at] = int32(dst.Strides[axis]*width), int32(src.Strides[axis]*width)
	}
	return true
}

func copyElements(q *gpu.Queue, m *move) error {
	p := elementsParams{origins: m.origins(), count: uint32(m.Len())}
	m.describe(m.Rank, &p.axes, p.strides[:])
	return launch(q, elementsKernels.of(m.width), int(p.count), &p, m.memory[:]...)
}
