package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/tensor"
)

// A factor is the images or the filters, with their axes in the order of the pixels' map: channel, x, y, image or
// output, and group.
type factor struct {
	memory         driver.Memory
	offset         int
	shape, strides [gpu.MaxMapRank]int
}

// factorOf divides an axis of o into groups.
func factorOf(o *gpu.Operand, axis, groups int) factor {
	shape := [4]int(o.Shape)
	shape[axis] /= groups
	return factor{
		o.Memory, o.Offset,
		[...]int{shape[1], shape[3], shape[2], shape[0], groups},
		[...]int{o.Strides[1], o.Strides[3], o.Strides[2], o.Strides[0], shape[axis] * o.Strides[axis]},
	}
}

// mappable reports whether TMA can address f.
func (f *factor) mappable() bool {
	for axis := 1; axis < len(f.shape); axis++ {
		if f.shape[axis] > 1 && (f.strides[axis] == 0 || !gpu.MappableStride(f.strides[axis]*halfBytes)) {
			return false
		}
	}
	return (f.strides[0] == 1 || f.shape[0] == 1) && gpu.Misalignment(f.memory, f.offset*halfBytes) == 0
}

// pack replaces f with a mappable copy of so many channels, whose pixels start at whole sectors. The new channels are zeros.
func (e Engine) pack(f *factor, channels int) (err error) {
	const sectorHalves = 16
	from, size := *f, numeric.RoundUp(channels, sectorHalves)
	f.offset, f.shape[0], f.strides[0] = 0, channels, 1
	for axis := 1; axis < len(f.shape); axis++ {
		f.strides[axis] = size
		size *= f.shape[axis]
	}
	if f.memory, err = e.Scratch.Alloc(size * halfBytes); err != nil {
		return err
	}
	room := axesPool.Get().(*axes)
	defer axesPool.Put(room)
	if channels > from.shape[0] {
		if stride, ok := joinAxes(from.shape[:], from.strides[:]); ok && stride == 1 && size*halfBytes <= gpu.IndexLimit()/2 {
			return movement.Pad(e.Queue, f.asLines(room[0][:0], e.DType), from.asLines(room[1][:0], e.DType), []int{0, 0}, movement.PadConstant, zeroHalf[:])
		}
		room[0][0], room[0][1] = channels, 1
		tails := driver.Region{Memory: f.memory, Offset: from.shape[0], Strides: room[0][:2]}
		if err := movement.Fill(e.Queue, zeroHalf[:], []int{size / channels, channels - from.shape[0]}, tails); err != nil {
			return err
		}
	}
	*room = axes{f.strides, from.strides}
	return movement.Copy(e.Queue, halfBytes, from.shape[:], driver.Region{Memory: f.memory, Strides: room[0][:]},
		driver.Region{Memory: from.memory, Offset: from.offset, Strides: room[1][:]})
}

var zeroHalf [halfBytes]byte

// asLines returns a dense f as a matrix with a line for each pixel. Its shape is appended to room.
func (f *factor) asLines(room []int, dt tensor.DType) gpu.Operand {
	return gpu.Operand{Region: driver.Region{Memory: f.memory, Offset: f.offset}, Shape: append(room, numeric.Product(f.shape[1:]), f.shape[0]), DType: dt}
}
