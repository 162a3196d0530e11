package cldriver

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/dynlib"
)

// A Device is an open OpenCL device.
type Device struct {
	hardware
	context uintptr
	chores  uintptr // a queue for the driver's own commands, which never wait behind users' work

	mu       sync.Mutex
	programs []*program
}

func open(h hardware) (*Device, error) {
	if err := h.usable(); err != nil {
		return nil, err
	}
	defer dynlib.KeepSignals()()
	properties := [...]uintptr{contextPlatform, h.platform, 0}
	context, err := create(&clCreateContext, uintptr(unsafe.Pointer(&properties)), 1, uintptr(unsafe.Pointer(&h.id)), 0, 0)
	if err != nil {
		return nil, err
	}
	return newDevice(h, context)
}

// newDevice takes over one reference to context.
func newDevice(h hardware, context uintptr) (*Device, error) {
	chores, err := create(&clCreateCommandQueue, context, h.id, 0)
	if err != nil {
		return nil, errors.Join(err, call(&clReleaseContext, context))
	}
	d := &Device{hardware: h, context: context, chores: chores}
	if err := call(&clRetainDevice, h.id); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Info implements [driver.Device].
func (d *Device) Info() driver.Info { return d.info }

// NewStream implements [driver.Device].
func (d *Device) NewStream() (driver.Stream, error) {
	handle, err := create(&clCreateCommandQueue, d.context, d.id, queueProfiling)
	if err != nil {
		return nil, err
	}
	return &queue{handle: handle, device: d}, nil
}

// Close implements [driver.Device].
func (d *Device) Close() error {
	var err error
	for _, p := range d.programs {
		err = errors.Join(err, p.Close())
	}
	return errors.Join(err,
		call(&clReleaseCommandQueue, d.chores), call(&clReleaseContext, d.context), call(&clReleaseDevice, d.id))
}
