package opencl

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gpustream"
	"github.com/tenon/tenon/internal/gpu/kernelcache"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// A Device is an open OpenCL device.
type Device struct {
	hardware
	context  uintptr
	ownQueue uintptr // for allocating and mapping memory, which must not wait behind users' work

	firstStream atomic.Pointer[driver.Stream] // an adopted queue, until NewStream hands it out

	programs *kernelcache.Cache
	library  *gpu.Library
}

func open(h hardware) (driver.Device, error) {
	if err := h.usable(); err != nil {
		return nil, err
	}
	defer dynlib.KeepSignals()()
	properties := [...]uintptr{contextPlatform, h.platform, 0}
	context, err := create(&clCreateContext, uintptr(unsafe.Pointer(&properties)), 1, uintptr(unsafe.Pointer(&h.id)), 0, 0)
	if err != nil {
		return nil, err
	}
	d, err := newDevice(h, context)
	if err != nil {
		return nil, err
	}
	return d, nil
}

// newDevice takes over one reference to context.
func newDevice(h hardware, context uintptr) (*Device, error) {
	ownQueue, err := create(&clCreateCommandQueue, context, h.id, 0)
	if err != nil {
		return nil, errors.Join(err, call(&clReleaseContext, context))
	}
	d := &Device{hardware: h, context: context, ownQueue: ownQueue}
	d.programs = kernelcache.New(compiler{d}, kernelcache.Target{
		Device: "opencl " + h.info.Model,
		Driver: h.info.Driver + " " + h.version + " " + h.platformVersion,

		DriverCaches: h.isPoCL(),
	})
	d.library = gpu.NewLibrary(d, h.info, nil)
	if err := call(&clRetainDevice, h.id); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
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
	handle, err := create(&clCreateCommandQueue, d.context, d.id, queueProfiling)
	if err != nil {
		return nil, err
	}
	return gpustream.New(&queue{handle: handle, device: d}, d.library), nil
}

// Close implements [driver.Device].
func (d *Device) Close() error {
	return errors.Join(d.programs.Close(),
		call(&clReleaseCommandQueue, d.ownQueue), call(&clReleaseContext, d.context), call(&clReleaseDevice, d.id))
}
