package ops_test

import (
	"log/slog"
	"os"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	_ "github.com/tenon/tenon/ops/sycl"
	"github.com/tenon/tenon/tensor"
)

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError) // the fake devices fall back by design
	os.Exit(m.Run())
}

// A target is a place to run a call: one kernel of the host, or a device.
type target struct {
	name   string
	device *device.Device
	force  ops.Option // the kernel, on the host
}

// isGPU reports whether the target has native kernels for every op.
func (g target) isGPU() bool { return g.name == "cuda" || g.name == "opencl" || g.name == "sycl" }

// isTier reports whether the target is one of the CPU's tiers.
func (g target) isTier() bool {
	return g.device == device.Host() && g.name != "reference" && g.name != "host"
}

// products returns the kernel for MatMul and Linear in a dtype, which on the host is gonum's where a tier has none.
func (g target) products(dt tensor.DType) ops.Option {
	if g.isTier() && (tensor.ComplexTypes.Has(dt) || g.name == "generic" && tensor.FloatTypes.Has(dt)) {
		return ops.Kernel("cpu/gonum")
	}
	if g.name == "neon" && dt == tensor.I64 { // it has no multiplication of 64-bit lanes
		return ops.Kernel("cpu/generic")
	}
	return g.force
}

func (g target) put(x *tensor.Tensor) *tensor.Tensor { return check.Must(x.To(g.device)) }

// eachTarget runs a subtest for the reference kernels, each CPU tier, and each device.
func eachTarget(t *testing.T, test func(*testing.T, target)) {
	t.Helper()
	eachHostTarget(t, test)
	eachDevice(t, test)
}

// eachHostTarget is eachTarget without the devices.
func eachHostTarget(t *testing.T, test func(*testing.T, target)) {
	t.Helper()
	t.Run("reference", func(t *testing.T) { test(t, target{"reference", device.Host(), ops.Kernel("reference")}) })
	for _, tier := range isa.Usable() {
		name := tier.String()
		t.Run(name, func(t *testing.T) { test(t, target{name, device.Host(), ops.Kernel("cpu/" + name)}) })
	}
	// Naming a kernel takes a call off the dispatcher's fast path, so the host runs once more as users run it.
	t.Run("host", func(t *testing.T) { test(t, target{name: "host", device: device.Host()}) })
}

// eachTunedTarget is eachTarget for the CPU's tiers and the GPU platforms alone.
func eachTunedTarget(t *testing.T, test func(*testing.T, target)) {
	t.Helper()
	for _, tier := range isa.Usable() {
		name := tier.String()
		t.Run(name, func(t *testing.T) { test(t, target{name, device.Host(), ops.Kernel("cpu/" + name)}) })
	}
	gputest.On(t, []string{"opencl", "cuda"}, func(t *testing.T, d *device.Device) { test(t, target{name: d.Info().Platform, device: d}) })
}

// eachDevice is eachTarget without the host.
func eachDevice(t *testing.T, test func(*testing.T, target)) {
	t.Helper()
	gputest.On(t, []string{fake.Full, fake.Bare, "opencl", "cuda", "sycl"}, func(t *testing.T, d *device.Device) {
		test(t, target{name: d.Info().Platform, device: d})
	})
}
