package fake

import (
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gpustream"
)

// NewIdle is New for a device that passes for a GPU of a platform, "cuda" or "opencl", and so runs that
// platform's launch plans. It builds and launches anything at once, but its kernels do nothing.
// It is like an H100, unless changes make it otherwise.
func NewIdle(t testing.TB, platform string, changes ...func(*driver.Info)) (*device.Device, *Device) {
	t.Helper()
	info := Info()
	info.ComputeUnits, info.MaxGroupSize, info.SharedMemory = 132, 1024, 48<<10
	var ptx func(string) (string, error)
	if platform == "cuda" {
		info.Features, info.SharedMemory = append(info.Features, "sm_75", "sm_80"), 227<<10
		info.UnitItems, info.UnitSharedMemory = 2048, 228<<10
		ptx = func(string) (string, error) { return "", nil }
	}
	for _, change := range changes {
		change(&info)
	}
	d := &idleDevice{fullDevice: fullDevice{&Device{info: info}}}
	d.library = gpu.NewLibrary(d, info, ptx)
	return d.adopt(t, platform, d), d.Device
}

type idleDevice struct {
	fullDevice
	library *gpu.Library
}

func (d *idleDevice) NewStream() (driver.Stream, error) {
	s, err := d.fullDevice.NewStream()
	if err != nil {
		return nil, err
	}
	return gpustream.New(idleStream{s.(fullStream)}, d.library), nil
}

// An idleDevice is also each of its programs and functions.

func (d *idleDevice) Load(driver.Source) (driver.Program, error) { return d, d.request() }
func (d *idleDevice) Function(string) (driver.Function, error)   { return d, d.request() }
func (d *idleDevice) MaxGroupSize() int                          { return d.info.MaxGroupSize }

type idleStream struct{ fullStream }

func (s idleStream) Reaches(driver.Memory) bool { return false }

// Launch panics on a grid that no driver would take, which is a fault in the plan.
func (s idleStream) Launch(_ driver.Function, grid driver.Grid, _ []driver.Arg) error {
	if groups := grid.Groups[0]; groups < 0 || int(int32(groups)) != groups || grid.SharedMemory > s.device.info.SharedMemory {
		panic("fake: a launch has a grid that no GPU runs")
	}
	return s.device.request()
}
