package movement

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
)

var findWindow = gpu.Declare(gpu.Module{
	Name: "find_window", Files: sources, Source: "kernels/find_window.cl", GroupSize: 1,
}).Kernel("find_window")

type findParams struct {
	origin, step     int64
	latest, strides  [loop.MaxRank]int64
	rank, indexWidth uint32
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

	indexWidth := begin.DType.Size()
	p := findParams{
		origin: int64(begin.Offset * indexWidth), step: int64(begin.Strides[0] * indexWidth),
		rank: uint32(m.Rank), indexWidth: uint32(indexWidth),
	}
	for axis, dim := range src.Shape {
		stride := m.Strides[srcOperand][axis]
		p.latest[axis], p.strides[axis] = int64(dim-dst.Shape[axis]), int64(stride)
		if dim > dst.Shape[axis] {
			m.unknownOffset |= stride
		}
	}
	if err := gpu.Launch(q, f, 1, &p, offset, begin.Memory, fault); err != nil {
		return err
	}
	return copyMove(q, &m)
}
