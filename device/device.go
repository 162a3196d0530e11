// Package device finds the places where tensors live and ops run: the host, and the GPUs and
// accelerators of every linked platform.
//
// The host is always there. A blank import adds a platform and its kernels:
//
//	import _ "github.com/tenon/tenon/ops/cuda"
//	import _ "github.com/tenon/tenon/ops/opencl"
//	import _ "github.com/tenon/tenon/ops/sycl"
//
// No driver is loaded until a device is listed or opened, and a program without one still runs on the host.
// Everything here is safe to use from many goroutines.
package device

import (
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
)

var (
	// ErrUnavailable means that a device does not exist or cannot be opened.
	ErrUnavailable = errs.ErrUnavailable

	// ErrOutOfMemory means that an allocation failed even after unused memory was freed.
	ErrOutOfMemory = errs.ErrOutOfMemory

	// ErrClosed means that a stream or an adopted device was used after its Close.
	ErrClosed = errs.ErrClosed
)

var errNilDevice = errs.Argumentf("device: the device is nil")

// A Device is the host or an open device. There is one *Device for each name, so pointers can be compared.
type Device machine.Device

func (d *Device) inner() *machine.Device { return (*machine.Device)(d) }

// isNil is true of the zero Device too, which Tenon did not make. The same holds for the other types here.
func (d *Device) isNil() bool { return d == nil || d.inner().Stream() == nil }

// Info describes a device.
type Info struct {
	Name     string // for [Open], such as "cuda:0"
	Platform string // such as "cuda"
	driver.Info
}

func publicInfo(entry machine.Entry) Info {
	entry.Features = slices.Clone(entry.Features)
	return Info(entry)
}

// Host returns the CPU that the program runs on. Its name is "cpu".
func Host() *Device { return (*Device)(machine.Host()) }

// Open returns the device with a name such as "cpu", "cuda:0" or "opencl:1".
// A platform's name alone means its device 0.
// The error matches [ErrUnavailable], gives the cause, and lists the devices that exist.
func Open(name string) (*Device, error) {
	d, err := machine.Open(name)
	return (*Device)(d), err
}

// List describes the host and the devices of every linked platform, and opens none of them.
// The list is valid even with an error, which says why a linked platform has no device.
func List() ([]Info, error) {
	entries, err := machine.List()
	infos := make([]Info, len(entries))
	for i, entry := range entries {
		infos[i] = publicInfo(entry)
	}
	return infos, err
}

// Best returns the first GPU in [List] that opens, so CUDA before OpenCL, or else the host.
// SYCL is a layer over those, and so comes after every other platform.
func Best() *Device { return (*Device)(machine.Best()) }

// Name returns the name that [Open] takes.
func (d *Device) Name() string {
	if d.isNil() {
		return "<nil>"
	}
	return d.inner().Name()
}

// String returns d's name.
func (d *Device) String() string { return d.Name() }

// Info describes d.
func (d *Device) Info() Info {
	if d.isNil() {
		return Info{}
	}
	return publicInfo(machine.Entry{Name: d.Name(), Platform: d.inner().Platform(), Info: d.inner().Info()})
}

// Stream returns the default stream. The host's runs each op in the caller's goroutine.
func (d *Device) Stream() *Stream {
	if d.isNil() {
		return nil
	}
	return (*Stream)(d.inner().Stream())
}

// NewStream returns a stream whose work can overlap that of the others. Close it when it is done with.
func (d *Device) NewStream() (*Stream, error) {
	if d.isNil() {
		return nil, errNilDevice
	}
	s, err := d.inner().NewStream()
	return (*Stream)(s), err
}
