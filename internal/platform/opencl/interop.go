package opencl

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gpustream"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// ID returns the cl_device_id.
func (d *Device) ID() uintptr { return d.id }

// Context returns the cl_context.
func (d *Device) Context() uintptr { return d.context }

// Adopt returns a device over a caller's handles, which it retains. Its first stream is queue, unless that is 0.
func Adopt(id, context, queue uintptr) (*Device, error) {
	if id == 0 || context == 0 {
		return nil, errs.Argumentf("opencl: the device and the context must not be null")
	}
	if err := loadAPI(); err != nil {
		return nil, err
	}
	defer dynlib.KeepSignals()()
	h, err := describe(id)
	q := &query{proc: &clGetContextInfo, object: context, err: err}
	members := list[uintptr](q, contextDevices)
	switch {
	case q.err != nil:
		return nil, errs.Argumentf("adopting a device: %w", q.err)
	case !slices.Contains(members, id):
		return nil, errs.Argumentf("opencl: the context does not include the device %s", h.info.Model)
	}
	if err := h.usable(); err != nil {
		return nil, err
	}
	if err := call(&clRetainContext, context); err != nil {
		return nil, err
	}
	d, err := newDevice(h, context)
	if err != nil || queue == 0 {
		return d, err
	}
	first, err := d.AdoptQueue(queue)
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.firstStream.Store(&first)
	return d, nil
}

// AdoptQueue returns a stream over a caller's queue, which it retains.
func (d *Device) AdoptQueue(handle uintptr) (driver.Stream, error) {
	if handle == 0 {
		return nil, errs.Argumentf("opencl: the queue is null")
	}
	q := &query{proc: &clGetCommandQueueInfo, object: handle}
	context, id := value[uintptr](q, queueContext), value[uintptr](q, queueDevice)
	properties := value[uint64](q, queueProperties)
	switch {
	case q.err != nil:
		return nil, errs.Argumentf("adopting a queue: %w", q.err)
	case context != d.context:
		return nil, errs.Argumentf("opencl: the queue belongs to another context")
	case id != d.id:
		return nil, errs.Argumentf("opencl: the queue belongs to another device")
	case properties&queueOutOfOrder != 0:
		return nil, errs.Argumentf("opencl: the queue runs out of order, want an in-order one")
	}
	if err := call(&clRetainCommandQueue, handle); err != nil {
		return nil, err
	}
	return gpustream.Adopt(&queue{handle: handle, device: d}, d.library), nil
}

// Wrap returns a caller's buffer, which it retains, as memory.
func (d *Device) Wrap(handle uintptr) (m *Memory, size int, err error) {
	if handle == 0 {
		return nil, 0, errs.Argumentf("opencl: the buffer is null")
	}
	q := &query{proc: &clGetMemObjectInfo, object: handle}
	m = d.newMemory(handle)
	m.root, m.offset = cmp.Or(value[uintptr](q, memParent), handle), value[uintptr](q, memOffset)
	kind, context := value[uint32](q, memType), value[uintptr](q, memContext)
	length, host := value[uintptr](q, memSize), value[uintptr](q, memHostPointer)
	switch {
	case q.err != nil:
		return nil, 0, errs.Argumentf("wrapping a buffer: %w", q.err)
	case kind != memObjectBuffer:
		return nil, 0, errs.Argumentf("opencl: the cl_mem is not a buffer")
	case context != d.context:
		return nil, 0, errs.Argumentf("opencl: the buffer belongs to another context")
	case host%gpu.VectorBytes != 0: // kernels might see this address or an aligned copy
		return nil, 0, errs.Argumentf("opencl: the buffer uses host memory at %#x, want a multiple of %d", host, gpu.VectorBytes)
	}
	return m, int(length), call(&clRetainMemObject, handle)
}
