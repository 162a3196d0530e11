package sycl

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// Memory is a range of unified shared memory (USM).
type Memory struct {
	pointer  uintptr
	size     int
	device   *Device
	borrowed bool // its owner frees it
}

// Pointer returns the USM pointer.
func (m *Memory) Pointer() uintptr { return m.pointer }

// Address implements [driver.Addressed].
func (m *Memory) Address() (space, address uint64) {
	return uint64(m.device.context), uint64(m.pointer)
}

// Free implements [driver.Memory].
func (m *Memory) Free() error {
	if !m.borrowed {
		free.Call(m.pointer, m.device.context)
	}
	return nil
}

func pointerTo(m driver.Memory, offset int) uintptr { return m.(*Memory).pointer + uintptr(offset) }

const alignment = 128 // that of OpenCL C's widest type

func (d *Device) allocate(p *dynlib.Proc, size int) (*Memory, error) {
	pointer := p.Call(alignment, uintptr(size), d.ownQueue)
	if pointer == 0 {
		return nil, errs.Newf(errs.ErrOutOfMemory, "sycl: %s found no room for %d bytes", p.Name, size)
	}
	return &Memory{pointer: pointer, size: size, device: d}, nil
}

// Alloc implements [driver.Device].
func (d *Device) Alloc(size int) (driver.Memory, error) {
	m, err := d.allocate(allocDevice, size)
	if err != nil {
		return nil, err
	}
	return m, nil
}

type pinned struct{ *Memory }

func (p pinned) Bytes() []byte { return dynlib.Bytes(p.pointer, p.size) }

// AllocPinned implements [driver.Pinner].
func (d *Device) AllocPinned(size int) (driver.Pinned, error) {
	m, err := d.allocate(allocHost, size)
	if err != nil {
		return nil, err
	}
	return pinned{m}, nil
}

// Wrap returns size bytes at a USM pointer as memory, which stays its caller's to free.
func (d *Device) Wrap(pointer uintptr, size int) (*Memory, error) {
	kindAt := func(address uintptr) uint32 { return uint32(pointerType.Call(address, d.context)) }
	switch kind := kindAt(pointer); {
	case kind == usmUnknown:
		return nil, errs.Argumentf("sycl: %#x does not point to unified shared memory of the device's context", pointer)
	case kind == usmDevice && !d.is(pointerDevice.Call(pointer, d.context)):
		return nil, errs.Argumentf("sycl: %#x points to another device's memory", pointer)
	case size <= 0 || kindAt(pointer+uintptr(size)-1) != kind: // SYCL does not give an allocation's size
		return nil, errs.Argumentf("sycl: %d bytes were asked for at %#x, which is not the size of an allocation or a part of one", size, pointer)
	}
	return &Memory{pointer: pointer, size: size, device: d, borrowed: true}, nil
}
