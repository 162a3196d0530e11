package movement

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
)

var findWindow = gpu.Declare(gpu.Module{
	Name: "find_window", Files: sources, Source: "kernels/find_window.cl", GroupSize: 1,
}).Kernel("find_window")

var updateWindow = declare(family{name: "update_window", depths: []int{4, 4, 4, 4, 2}})

// beginParams mirrors Begin in kernels/begin.h.
type beginParams struct {
	origin, step     int64
	latest, strides  [loop.MaxRank]int64
	rank, indexWidth uint32
}

// describe sets p for a window of some shape in whole. It returns the bitwise or of the strides that begin can move it by.
func (p *beginParams) describe(whole *gpu.Operand, shape []int, begin *gpu.Operand) (unknownOffset int) {
	indexWidth := begin.DType.Size()
	p.origin, p.step = int64(begin.Offset*indexWidth), int64(begin.Strides[0]*indexWidth)
	p.rank, p.indexWidth = uint32(len(shape)), uint32(indexWidth)
	for axis, dim := range whole.Shape {
		stride := whole.Strides[axis] * whole.DType.Size()
		p.latest[axis], p.strides[axis] = int64(dim-shape[axis]), int64(stride)
		if dim > shape[axis] {
			unknownOffset |= stride
		}
	}
	return unknownOffset
}

// CopyWindow copies the part of src that has the shape of dst and starts at begin, an index that only the device knows.
// If that part is not within src, it sets the 32-bit word at fault, which may be nil, and starts at 0 instead.
func CopyWindow(q *gpu.Queue, dst, src, begin gpu.Operand, scratch gpu.Arena, fault driver.Memory) error {
	f, err := q.Function(findWindow)
	if err != nil {
		return err
	}
	offset, err := scratch.Alloc(8)
	if err != nil {
		return err
	}
	m := move{width: dst.DType.Size()}
	m.Reset(dst.Shape)
	m.add(dst.Region, m.width)
	m.add(src.Region, m.width)
	m.memory[indexOperand] = offset

	var p beginParams
	m.unknownOffset = p.describe(&src, dst.Shape, &begin)
	if err := gpu.Launch(q, f, 1, &p, offset, begin.Memory, fault); err != nil {
		return err
	}
	return copyMove(q, &m)
}

type updateParams struct {
	begin    beginParams
	dst, src int64
	count    uint32
	axes     gpu.Axes
	strides  [2]gpu.Strides
}

// UpdateWindow copies src to the part of dst that starts at begin, an index that only the device knows.
// If that part is not within dst, it sets the 32-bit word at fault, which may be nil, and writes nothing.
func UpdateWindow(q *gpu.Queue, dst, src, begin gpu.Operand, fault driver.Memory) error {
	var p updateParams
	m := move{width: dst.DType.Size(), unknownOffset: p.begin.describe(&dst, src.Shape, &begin)}
	if src.Len() == 0 { // begin must still be checked
		return launch(q, updateWindow.of(m.width), 1, &p, nil, nil, begin.Memory, fault)
	}
	m.Reset(src.Shape)
	m.add(dst.Region, m.width)
	m.add(src.Region, m.width)
	m.Simplify()
	return m.eachPiece(func(piece move) error {
		piece.widen(2)
		p.dst, p.src, p.count = int64(piece.Offsets[dstOperand]), int64(piece.Offsets[srcOperand]), uint32(piece.Len())
		piece.describe(piece.Rank, &p.axes, p.strides[:])
		return launch(q, updateWindow.of(piece.width), int(p.count), &p, dst.Memory, src.Memory, begin.Memory, fault)
	})
}
