package sycl

import (
	"errors"
	"sync/atomic"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gpustream"
	"github.com/tenon/tenon/internal/gpu/kernelcache"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// A Device is an open SYCL device.
type Device struct {
	hardware
	context  uintptr
	ownQueue uintptr // which allocations name

	firstStream atomic.Pointer[driver.Stream] // an adopted queue, until NewStream hands it out

	programs *kernelcache.Cache
	library  *gpu.Library
}

// newDevice takes over h.id and context.
func newDevice(h hardware, context uintptr) (*Device, error) {
	d := &Device{hardware: h, context: context}
	d.programs = kernelcache.New(compiler{d}, kernelcache.Target{Device: "sycl " + h.info.Model, Driver: h.info.Driver, DriverCaches: true})
	d.library = gpu.NewLibrary(d, h.info, nil)
	err := h.usable()
	if err == nil {
		d.ownQueue, err = create(queueCreate, context, h.id, failureHandler(), inOrder)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Adopt returns a device over the device and context of a caller's queue, which becomes its first stream.
func Adopt(handle uintptr) (*Device, error) {
	if handle == 0 {
		return nil, errNullQueue
	}
	if err := load(); err != nil {
		return nil, err
	}
	defer dynlib.KeepSignals()()
	d, err := newDevice(describe(queueDevice.Call(handle)), queueContext.Call(handle))
	if err != nil {
		return nil, err
	}
	first, err := d.AdoptQueue(handle)
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.firstStream.Store(&first)
	return d, nil
}

var errNullQueue = errs.Argumentf("sycl: the queue is null")

// AdoptQueue returns a stream over a caller's queue, to which it keeps a reference.
func (d *Device) AdoptQueue(handle uintptr) (driver.Stream, error) {
	if handle == 0 {
		return nil, errNullQueue
	}
	context := queueContext.Call(handle)
	defer contextDelete.Call(context)
	switch {
	case !holds(contextAreEq, context, d.context):
		return nil, errs.Argumentf("sycl: the queue belongs to another context")
	case !d.is(queueDevice.Call(handle)):
		return nil, errs.Argumentf("sycl: the queue belongs to another device")
	case !holds(queueIsInOrder, handle):
		return nil, errs.Argumentf("sycl: the queue runs out of order, want an in-order one")
	}
	own, err := create(queueCopy, handle)
	if err != nil {
		return nil, err
	}
	return gpustream.Adopt(&queue{handle: own, device: d}, d.library), nil
}

// is reports whether a handle, which it deletes, is of d's device.
func (d *Device) is(id uintptr) bool {
	defer deviceDelete.Call(id)
	return holds(deviceAreEq, id, d.id)
}

// Info implements [driver.Device].
func (d *Device) Info() driver.Info { return d.info }

// Programs returns the device's compiled programs.
func (d *Device) Programs() *kernelcache.Cache { return d.programs }

// NewStream implements [driver.Device].
func (d *Device) NewStream() (driver.Stream, error) {
	if first := d.firstStream.Swap(nil); first != nil {
		return *first, nil
	}
	defer dynlib.KeepSignals()()
	properties := uintptr(inOrder)
	if holds(deviceHasAspect, d.id, aspectProfiling) {
		properties |= withProfiling
	}
	handle, err := create(queueCreate, d.context, d.id, failureHandler(), properties)
	if err != nil {
		return nil, err
	}
	return gpustream.New(&queue{handle: handle, device: d}, d.library), nil
}

// Close implements [driver.Device].
func (d *Device) Close() error {
	err := d.programs.Close()
	queueDelete.Call(d.ownQueue)
	contextDelete.Call(d.context)
	deviceDelete.Call(d.id)
	return err
}
