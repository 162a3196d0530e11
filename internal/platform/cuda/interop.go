package cuda

import (
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/gpu/gpustream"
)

// Context returns the CUcontext.
func (d *Device) Context() uintptr { return d.context }

// AdoptStream returns a stream over a CUstream of the device's context, which stays its caller's to destroy.
func (d *Device) AdoptStream(handle uintptr) (driver.Stream, error) {
	if handle == streamPerThread {
		return nil, errs.Argumentf("cuda: the per-thread stream cannot be adopted, because goroutines change threads")
	}
	var context uintptr
	if err := d.call(&cuStreamGetCtx, handle, uintptr(unsafe.Pointer(&context))); err != nil {
		return nil, errs.Argumentf("adopting stream %#x: %w", handle, err)
	}
	if context != d.context {
		return nil, errs.Argumentf("cuda: stream %#x does not belong to the primary context of GPU %d", handle, d.ordinal)
	}
	return gpustream.Adopt(&stream{handle: handle, device: d, borrowed: true}, d.library), nil
}

// Wrap returns size bytes at a device pointer as memory, which stays its caller's to free.
func (d *Device) Wrap(pointer uintptr, size int) (*Memory, error) {
	var found struct {
		context, start, size uintptr
		kind, ordinal        int32
	}
	names := [...]int32{pointerContext, pointerRangeStart, pointerRangeSize, pointerMemoryType, pointerDeviceOrdinal}
	places := [...]unsafe.Pointer{
		unsafe.Pointer(&found.context), unsafe.Pointer(&found.start), unsafe.Pointer(&found.size),
		unsafe.Pointer(&found.kind), unsafe.Pointer(&found.ordinal),
	}
	err := d.call(&cuPointerGetAttributes,
		uintptr(len(names)), uintptr(unsafe.Pointer(&names)), uintptr(unsafe.Pointer(&places)), pointer)
	room := found.start + found.size - pointer
	switch {
	case err != nil:
		return nil, errs.Argumentf("wrapping pointer %#x: %w", pointer, err)
	case found.kind != memoryTypeDevice:
		return nil, errs.Argumentf("cuda: %#x does not point to device memory", pointer)
	case found.ordinal != d.ordinal || found.context != 0 && found.context != d.context: // pools' memory has no context
		return nil, errs.Argumentf("cuda: %#x does not belong to the primary context of GPU %d", pointer, d.ordinal)
	case size < 0 || uintptr(size) > room:
		return nil, errs.Argumentf("cuda: %d bytes were asked for at %#x, where the allocation has %d", size, pointer, room)
	}
	// The allocation may be a reserved range of addresses, which can have several mappings and gaps between them.
	for next := pointer; next < pointer+uintptr(size); {
		var start, length uintptr
		if err := d.call(&cuMemGetAddressRange, uintptr(unsafe.Pointer(&start)), uintptr(unsafe.Pointer(&length)), next); err != nil {
			return nil, errs.Argumentf("cuda: %d bytes were asked for at %#x, where only %d are mapped: %w", size, pointer, next-pointer, err)
		}
		next = start + length
	}
	return &Memory{pointer: pointer, device: d, borrowed: true}, nil
}

// Enqueue lets a CUDA library add work to a stream: it calls f with the CUstream, within the device's context.
// On a held stream or in a graph, f runs later, so it must own whatever it reads.
func Enqueue(s driver.Stream, f func(stream uintptr) error) error {
	return gpustream.Call(s, func(native gpustream.Native) error {
		own, ok := native.(*stream)
		if !ok {
			return errs.Argumentf("cuda: the stream belongs to another platform")
		}
		return own.device.Within(func() error { return f(own.handle) })
	})
}
