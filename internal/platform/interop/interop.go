// Package interop leads from the public device types to the driver objects behind them,
// for packages device/cuda, device/opencl and device/sycl.
package interop

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/gpu/gpustream"
	"github.com/tenon/tenon/internal/gpu/kernelcache"
)

// Device is what all these drivers' devices have.
type Device interface {
	driver.Device
	Programs() *kernelcache.Cache
}

// A Platform is the name of a platform whose driver's devices are Ds.
type Platform[D Device] string

// WithDevice calls use with the driver's side of d, which stays open meanwhile.
func WithDevice[D Device, R any](p Platform[D], d *device.Device, use func(D) (R, error)) (R, error) {
	return withStream(p, d.Stream(), func(driver.Stream) (R, error) { return use(d.Driver().(D)) })
}

// withStream calls use with the driver's side of s, which stays open meanwhile.
func withStream[D Device, R any](p Platform[D], s *device.Stream, use func(driver.Stream) (R, error)) (result R, err error) {
	if _, ok := s.Device().Driver().(D); !ok {
		return result, errs.Argumentf("%s: the device is %v, want one of this platform", p, s.Device())
	}
	stream := (*machine.Stream)(s)
	if err := stream.Enter(); err != nil {
		return result, err
	}
	defer stream.Leave()
	return use(s.Driver())
}

// StreamHandle returns the native stream or queue of s, once it has been given all the work queued on s.
func (p Platform[D]) StreamHandle(s *device.Stream) (uintptr, error) {
	return withStream(p, s, func(s driver.Stream) (uintptr, error) {
		shared, native, err := gpustream.Of[interface {
			gpustream.Native
			Handle() uintptr
		}](s)
		if err != nil {
			return 0, err
		}
		shared.CatchUp()
		return native.Handle(), nil
	})
}

// AdoptStream makes a Stream of d from the result of adopt.
func (p Platform[D]) AdoptStream(d *device.Device, adopt func(D) (driver.Stream, error)) (*device.Stream, error) {
	return WithDevice(p, d, func(native D) (*device.Stream, error) {
		s, err := adopt(native)
		if err != nil {
			return nil, err
		}
		adopted, err := d.AdoptStream(s)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		return adopted, nil
	})
}

// WrapMemory makes a Buffer of d from the result of wrap.
func (p Platform[D]) WrapMemory(d *device.Device, wrap func(D) (m driver.Memory, size int, err error)) (*device.Buffer, error) {
	return WithDevice(p, d, func(native D) (*device.Buffer, error) {
		m, size, err := wrap(native)
		if err != nil {
			return nil, err
		}
		b, err := d.WrapMemory(m, size)
		if err != nil {
			return nil, errors.Join(err, m.Free())
		}
		return b, nil
	})
}

// ExportPrograms returns a blob of d's programs.
func (p Platform[D]) ExportPrograms(d *device.Device) ([]byte, error) {
	return WithDevice(p, d, func(native D) ([]byte, error) {
		if err := (*machine.Device)(d).Drain(); err != nil {
			return nil, err
		}
		return native.Programs().Export()
	})
}

// ImportPrograms gives d the programs of a blob.
func (p Platform[D]) ImportPrograms(d *device.Device, blob []byte) error {
	_, err := WithDevice(p, d, func(native D) (struct{}, error) {
		if err := native.Programs().Import(blob); err != nil {
			return struct{}{}, fmt.Errorf("%v: %w", d, err)
		}
		return struct{}{}, nil
	})
	return err
}

// Compiles returns how many programs d has built from source, or 0 if it is another platform's.
func (Platform[D]) Compiles(d *device.Device) int {
	if native, ok := d.Driver().(D); ok {
		return native.Programs().Compiles()
	}
	return 0
}
