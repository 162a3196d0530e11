package opencl

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// Memory is a cl_mem buffer.
type Memory struct {
	handle  uintptr
	context uintptr
	serial  uint64  // unlike the handle, never used again
	root    uintptr // the buffer itself, or the parent of a sub-buffer
	offset  uintptr // within root
}

var serials atomic.Uint64

func (d *Device) newMemory(handle uintptr) *Memory {
	return &Memory{handle: handle, context: d.context, serial: serials.Add(1), root: handle}
}

// Handle returns the cl_mem.
func (m *Memory) Handle() uintptr { return m.handle }

// Address implements [driver.Addressed].
func (m *Memory) Address() (space, address uint64) { return uint64(m.root), uint64(m.offset) }

// Free implements [driver.Memory].
func (m *Memory) Free() error { return call(&clReleaseMemObject, m.handle) }

func handleOf(m driver.Memory) uintptr { return m.(*Memory).handle }

// Alloc implements [driver.Device].
func (d *Device) Alloc(size int) (driver.Memory, error) {
	handle, err := d.createBuffer(memReadWrite, size)
	if err != nil {
		return nil, err
	}
	m := d.newMemory(handle)
	if err := d.commit(handle); err != nil {
		return nil, errors.Join(asOutOfMemory(err), m.Free())
	}
	return m, nil
}

func (d *Device) createBuffer(flags uintptr, size int) (uintptr, error) {
	if int64(size) > d.info.MaxAllocation {
		return 0, errs.Newf(errs.ErrOutOfMemory,
			"opencl: %d bytes exceed the %d that %s allows in one allocation", size, d.info.MaxAllocation, d.info.Model)
	}
	handle, err := create(&clCreateBuffer, d.context, flags, uintptr(size), 0)
	return handle, asOutOfMemory(err)
}

// commit makes the driver find room for a buffer now. Most wait until its first use,
// when a failure could no longer be cured by freeing memory and trying again.
// A CPU's memory is not committed by touching one byte, which would only mislead Oclgrind.
func (d *Device) commit(buffer uintptr) error {
	if d.info.Kind == driver.CPU {
		return nil
	}
	var zero byte
	var filled event
	err := call(&clEnqueueFillBuffer, d.ownQueue, buffer, uintptr(unsafe.Pointer(&zero)), 1, 0, 1,
		0, 0, uintptr(unsafe.Pointer(&filled.handle)))
	if err != nil {
		return err
	}
	return errors.Join(filled.Sync(), filled.release())
}

// asOutOfMemory marks the further codes that drivers give for an allocation that does not fit.
func asOutOfMemory(err error) error {
	if errors.Is(err, outOfResources) || errors.Is(err, invalidBufferSize) {
		return errs.Newf(errs.ErrOutOfMemory, "%w", err)
	}
	return err
}

// pinned is a mapped host-side buffer, which is how OpenCL drivers give out page-locked memory.
type pinned struct {
	device          *Device
	buffer, address uintptr
	size            int
}

// AllocPinned implements [driver.Pinner].
func (d *Device) AllocPinned(size int) (driver.Pinned, error) {
	buffer, err := d.createBuffer(memReadWrite|memAllocHostPtr, size)
	if err != nil {
		return nil, err
	}
	address, err := create(&clEnqueueMapBuffer, d.ownQueue, buffer, blocking, mapReadWrite, 0, uintptr(size), 0, 0, 0)
	if err != nil {
		return nil, errors.Join(asOutOfMemory(err), call(&clReleaseMemObject, buffer))
	}
	return &pinned{d, buffer, address, size}, nil
}

func (p *pinned) Bytes() []byte { return dynlib.Bytes(p.address, p.size) }

func (p *pinned) Free() error {
	return errors.Join(
		call(&clEnqueueUnmapMemObject, p.device.ownQueue, p.buffer, p.address, 0, 0, 0),
		call(&clFinish, p.device.ownQueue),
		call(&clReleaseMemObject, p.buffer))
}
