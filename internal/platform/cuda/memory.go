package cuda

import (
	"errors"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// Memory is a range of device memory.
type Memory struct {
	pointer  uintptr
	device   *Device
	borrowed bool // its owner frees it
}

// unifiedSpace is the address space that all GPUs of a process share.
const unifiedSpace = 1

// Pointer returns the CUdeviceptr.
func (m *Memory) Pointer() uintptr { return m.pointer }

// Address implements [driver.Addressed].
func (m *Memory) Address() (space, address uint64) { return unifiedSpace, uint64(m.pointer) }

// Free implements [driver.Memory].
func (m *Memory) Free() error {
	if m.borrowed {
		return nil
	}
	return m.device.call(&cuMemFree, m.pointer)
}

func pointerTo(m driver.Memory, offset int) uintptr { return m.(*Memory).pointer + uintptr(offset) }

// Alloc implements [driver.Device].
func (d *Device) Alloc(size int) (driver.Memory, error) {
	m := &Memory{device: d}
	if err := d.call(&cuMemAlloc, uintptr(unsafe.Pointer(&m.pointer)), uintptr(size)); err != nil {
		return nil, err
	}
	return m, nil
}

type pinned struct {
	device  *Device
	address uintptr
	size    int
}

// AllocPinned implements [driver.Pinner].
func (d *Device) AllocPinned(size int) (driver.Pinned, error) {
	p := &pinned{device: d, size: size}
	if err := d.call(&cuMemHostAlloc, uintptr(unsafe.Pointer(&p.address)), uintptr(size), hostAllocPortable); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *pinned) Bytes() []byte { return dynlib.Bytes(p.address, p.size) }

func (p *pinned) Free() error { return p.device.call(&cuMemFreeHost, p.address) }

// RegisterHost implements [driver.HostRegisterer].
func (d *Device) RegisterHost(data []byte) (unregister func() error, err error) {
	start := unsafe.Pointer(&data[0])
	err = d.call(&cuMemHostRegister, uintptr(start), uintptr(len(data)), hostRegisterPortable)
	if errors.Is(err, notSupported) {
		return nil, errors.ErrUnsupported
	}
	return func() error { return d.call(&cuMemHostUnregister, uintptr(start)) }, err
}
