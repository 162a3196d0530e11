package gpu

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
)

var findWindow = Declare(Module{
	Name: "find_window", Files: moveSources, Source: "kernels/find_window.cl", GroupSize: 1,
}).Kernel("find_window")

type findParams struct {
	origin, step     int64
	latest, strides  [loop.MaxRank]int64
	rank, indexWidth uint32
}

// A Window is a part of an array, at a place that only the device knows.
type Window struct {
	driver.Region       // of the whole array
	Dims          []int // of the whole array
	Begin         Indices

	// Scratch is 8 bytes of memory for the copy's own use.
	Scratch driver.Memory
}

// CopyWindow is [Queue.CopyStrided] from a window, whose shape is nowhere larger than the array's.
func (q *Queue) CopyWindow(width int, shape []int, dst driver.Region, src Window) error {
	f, err := q.Function(findWindow)
	if err != nil {
		return err
	}
	m := move{width: width}
	m.Reset(shape)
	m.add(dst, width)
	m.add(src.Region, width)
	m.memory[indexOperand] = src.Scratch

	begin := src.Begin
	p := findParams{
		origin: int64(begin.Offset * begin.Width), step: int64(begin.Strides[0] * begin.Width),
		rank: uint32(len(shape)), indexWidth: uint32(begin.Width),
	}
	for axis, dim := range src.Dims {
		stride := m.Strides[srcOperand][axis]
		p.latest[axis], p.strides[axis] = int64(dim-shape[axis]), int64(stride)
		if dim > shape[axis] {
			m.unknownOffset |= stride
		}
	}
	if err := Launch(q, f, 1, &p, src.Scratch, begin.Memory, begin.Fault); err != nil {
		return err
	}
	return q.copy(&m)
}
