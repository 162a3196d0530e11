package cuda

import (
	"cmp"
	"fmt"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/gpu"
)

// A mapFrame holds what the driver reads and writes while it encodes a tensor map, on the heap.
type mapFrame struct {
	contextGuard
	room           [24]uint64 // for the map, at a multiple of 64 bytes
	shape, strides [gpu.MaxMapRank]uint64
	box, steps     [gpu.MaxMapRank]uint32
	lower, upper   [gpu.MaxMapRank - 2]int32
	args           [14]uintptr
}

var mapFrames = sync.Pool{New: func() any { return new(mapFrame) }}

// MapTensor implements [gpu.TensorMapper].
func (d *Device) MapTensor(t gpu.Tiling) (gpu.TensorMap, error) {
	fr := mapFrames.Get().(*mapFrame)
	defer mapFrames.Put(fr)
	for axis := range t.Rank {
		fr.shape[axis], fr.strides[axis] = uint64(t.Shape[axis]), uint64(t.Strides[axis]*t.Width)
		fr.box[axis], fr.steps[axis] = uint32(t.Box[axis]), uint32(cmp.Or(t.Steps[axis], 1))
	}
	m := (*gpu.TensorMap)(unsafe.Pointer(&fr.room[-uintptr(unsafe.Pointer(&fr.room))%64/8]))
	unsignedType := uintptr(bits.TrailingZeros(uint(t.Width)))
	args := append(fr.args[:0], uintptr(unsafe.Pointer(m)), unsignedType, uintptr(t.Rank), pointerTo(t.Memory, t.Offset),
		uintptr(unsafe.Pointer(&fr.shape)), uintptr(unsafe.Pointer(&fr.strides[1])))
	encode := &cuTensorMapEncodeTiled
	if t.Im2col {
		for axis := range fr.lower {
			fr.lower[axis], fr.upper[axis] = int32(t.Lower[axis]), int32(t.Upper[axis])
		}
		encode = &cuTensorMapEncodeIm2col
		args = append(args, uintptr(unsafe.Pointer(&fr.lower)), uintptr(unsafe.Pointer(&fr.upper)), uintptr(t.Box[0]), uintptr(t.Box[1]))
	} else {
		args = append(args, uintptr(unsafe.Pointer(&fr.box)))
	}
	swizzle := uintptr(bits.Len(uint(t.Swizzle / 32)))
	args = append(args, uintptr(unsafe.Pointer(&fr.steps)), mapNoInterleave, swizzle, mapPromoteTo256, mapFillZeros)
	err := fr.enter(d)
	if err == nil {
		err = fr.leave(d, call(encode, args...))
	}
	if err != nil {
		return gpu.TensorMap{}, fmt.Errorf("mapping an array of shape %v and strides %v: %w", fr.shape[:t.Rank], fr.strides[1:t.Rank], err)
	}
	return *m, nil
}
