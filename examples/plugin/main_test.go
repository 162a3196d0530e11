package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/plugin/bytesum"
	"example.com/plugin/leaky"
	"example.com/plugin/toy"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

func Example() {
	fmt.Println(errors.Join(newOp("cpu"), override(), newPlatform()))
	// Output:
	// LeakyReLU on cpu: [-1.  -0.5  0.   3. ]
	// Sum on cpu, by example/bytesum: 307
	// Neg on toy:0, by toy/neg: [-1. -4. -9.]
	// Sqrt on toy:0, by way of the host: [1. 2. 3.]
	// <nil>
}

// open skips the test if there is no such device, unless TENON_REQUIRE names it.
func open(t *testing.T, platform string) *device.Device {
	t.Helper()
	d, err := device.Open(platform)
	if err != nil && !slices.Contains(strings.Split(os.Getenv("TENON_REQUIRE"), ","), platform) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func conform(t *testing.T, platform string, config opstest.Config) {
	t.Helper()
	if err := opstest.TestDevice(open(t, platform), config); err != nil {
		t.Fatal(err)
	}
}

func TestLeakyReLU(t *testing.T) {
	ramp := make([]float32, 7*143) // several work-groups, and part of another
	for i := range ramp {
		ramp[i] = float32(i-500) / 3
	}
	matrix, err := tensor.FromSlice(ramp, 7, 143)
	if err != nil {
		t.Fatal(err)
	}
	config := opstest.Config{Ops: []string{leaky.Op.Name()}}
	special := tensor.Vector([]float32{float32(math.NaN()), float32(math.Inf(-1)), float32(math.Copysign(0, -1))})
	for _, x := range []*tensor.Tensor{matrix, special, tensor.Scalar[float32](-1)} {
		config.Samples = append(config.Samples, opstest.Sample{
			Op: leaky.Op.Name(), Inputs: []*tensor.Tensor{x}, Attrs: map[string]any{"slope": 0.1},
		})
	}
	for _, platform := range []string{"cpu", "opencl", "cuda", toy.Platform} {
		t.Run(platform, func(t *testing.T) { conform(t, platform, config) })
	}
}

func TestABadSlopeIsRefused(t *testing.T) {
	if _, err := leaky.ReLU(tensor.Scalar(1.0), 2); !errors.Is(err, tensor.ErrArgument) {
		t.Errorf("the error is %v, want tensor.ErrArgument", err)
	}
}

func TestByteSum(t *testing.T) {
	conform(t, "cpu", opstest.Config{Kernels: []string{bytesum.Kernel}})

	x, err := tensor.Zeros(tensor.U8, 2, 3)
	if err != nil {
		t.Fatal(err)
	}
	report, err := ops.Explain("Sum", []*tensor.Tensor{x}, nil, ops.Axes(1))
	if err != nil || report.Kernel == bytesum.Kernel {
		t.Errorf("a sum of rows should go to a built-in kernel: %v\n%v", err, report)
	}
}

// A kernel that does not name Out would write a uint8 where there is a uint64.
func TestAKernelForTheNarrowSumIsPassedOver(t *testing.T) {
	dispatch.Register(opdef.Sum, dispatch.Kernel[opdef.ReduceParams]{
		Name: "example/narrow", Platform: "cpu", Priority: 2000, Types: dispatch.Types{"T": tensor.SetOf(tensor.U8)},
		Run: func(*dispatch.Call, *opdef.ReduceParams) error { return errors.New("the narrow kernel ran") },
	})
	if sum, err := ops.Sum(tensor.Vector([]uint8{200, 100})); err != nil || sum.String() != "300" {
		t.Errorf("the sum is %v, want 300: %v", sum, err)
	}
}

// The toy's one kernel is checked, and every other op by fallback.
func TestToyPlatform(t *testing.T) {
	conform(t, toy.Platform, opstest.Config{Cases: opstest.Quick})
}
