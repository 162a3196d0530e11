package cuda

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gpustream"
	"github.com/tenon/tenon/internal/gpu/kernelcache"
	"github.com/tenon/tenon/internal/gpu/ptx"
)

// A Device is an open GPU.
type Device struct {
	hardware
	context uintptr
	fatal   atomic.Pointer[error]

	launchNeedsContext atomic.Bool // the driver has refused a launch from a thread without it
	needsFullEdges     atomic.Bool // the driver has refused a graph, perhaps for its dependent launches

	programs *kernelcache.Cache
	library  *gpu.Library
}

func open(h hardware) (driver.Device, error) {
	if err := h.usable(); err != nil {
		return nil, err
	}
	d := &Device{hardware: h}
	if err := call(&cuDevicePrimaryCtxRetain, uintptr(unsafe.Pointer(&d.context)), uintptr(h.id)); err != nil {
		return nil, err
	}
	d.programs = kernelcache.New(compiler{d}, kernelcache.Target{
		Device:       fmt.Sprintf("cuda sm_%d", int(h.capability)),
		Driver:       h.info.Driver,
		DriverCaches: true,
	})
	d.library = gpu.NewLibrary(d, h.info, ptx.Text)
	return d, nil
}

// Info implements [driver.Device].
func (d *Device) Info() driver.Info { return d.info }

// Programs returns the device's compiled programs.
func (d *Device) Programs() *kernelcache.Cache { return d.programs }

// NewStream implements [driver.Device]. The stream never waits for CUDA's legacy default stream.
func (d *Device) NewStream() (driver.Stream, error) {
	s, err := d.newStream()
	if err != nil {
		return nil, err
	}
	return gpustream.New(s, d.library), nil
}

func (d *Device) newStream() (*stream, error) {
	s := &stream{device: d}
	if err := d.call(&cuStreamCreate, uintptr(unsafe.Pointer(&s.handle)), streamNonBlocking); err != nil {
		return nil, err
	}
	return s, nil
}

// Close implements [driver.Device].
func (d *Device) Close() error {
	return errors.Join(d.programs.Close(), call(&cuDevicePrimaryCtxRelease, uintptr(d.id)))
}
