package gputest

import (
	"runtime"
	"sync"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/platform/cuda"
	"github.com/tenon/tenon/internal/platform/opencl"
	"github.com/tenon/tenon/internal/testkit/check"
)

// A Device is the first device of a platform, with one stream.
// It stays open for the whole process, so that each module is built once.
type Device struct {
	*gpu.Queue
	Platform string // "cuda" or "opencl"
	Driver   driver.Device
	Stream   driver.Stream
}

// Platforms are those that run the GPU kernels.
var Platforms = []string{"cuda", "opencl"}

var opened struct {
	sync.Mutex
	devices map[variant]*Device
}

type variant struct {
	platform  string
	groupSize int
}

// Each runs a subtest on each platform. One with no device is skipped, unless TENON_REQUIRE names it.
func Each[T interface {
	testing.TB
	Run(string, func(T)) bool
}](t T, test func(t T, d *Device)) {
	for _, platform := range Platforms {
		t.Run(platform, func(t T) {
			// Oclgrind's check for uninitialised values works only on the thread that opened the device.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			test(t, open(t, variant{platform: platform}))
		})
	}
}

// Need skips the test if a platform has no device, unless TENON_REQUIRE names it.
func Need(t testing.TB, platform string) { open(t, variant{platform: platform}) }

// On runs a subtest on the first device of each platform, as users open it. It skips a missing GPU as [Need] does.
func On(t *testing.T, platforms []string, test func(*testing.T, *device.Device)) {
	t.Helper()
	for _, platform := range platforms {
		t.Run(platform, func(t *testing.T) {
			d, err := device.Open(platform)
			check.Need(t, platform, err)
			test(t, d)
		})
	}
}

// WithGroupSize returns d as a device whose groups hold at most size work-items.
// Memory of one does not serve the other. It skips the test on CUDA, where sizes are fixed.
func (d *Device) WithGroupSize(t testing.TB, size int) *Device {
	t.Helper()
	if d.Platform == "cuda" {
		t.Skip("CUDA modules have one group size")
	}
	return open(t, variant{d.Platform, size})
}

// WithComputeUnits returns d as a device that has at least so many, to reach the plans that are made for large GPUs.
func (d *Device) WithComputeUnits(units int) *Device {
	info := *d.DeviceInfo()
	if info.ComputeUnits >= units || d.Platform == "cuda" {
		return d
	}
	info.ComputeUnits = units
	large := *d
	large.Queue = gpu.NewLibrary(d.Driver.(driver.Loader), info, nil).NewQueue(d.Stream.(driver.Launcher))
	return &large
}

func open(t testing.TB, v variant) *Device {
	t.Helper()
	opened.Lock()
	defer opened.Unlock()
	if d := opened.devices[v]; d != nil {
		return d
	}
	var platform driver.Platform = opencl.Platform{Limits: opencl.Limits{MaxGroupSize: v.groupSize}}
	if v.platform == "cuda" {
		platform = cuda.Platform{}
	}
	native, err := platform.Open(0)
	check.Need(t, v.platform, err)
	stream, err := native.NewStream()
	check.OK(t, err)
	if opened.devices == nil {
		opened.devices = map[variant]*Device{}
	}
	opened.devices[v] = &Device{Queue: gpu.QueueOf(stream), Platform: v.platform, Driver: native, Stream: stream}
	return opened.devices[v]
}
