package conformance

import (
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/platform/cublaslt"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/ops/opstest"
	_ "github.com/tenon/tenon/ops/sycl"
	"github.com/tenon/tenon/tensor"
)

var (
	cases   = flag.Int("cases", 0, "calls for each op and dtype")
	opNames = flag.String("ops", "", "the ops to check, with commas")
	kernels = flag.String("kernels", "", "the kernels to check, with commas")
	dtypes  = flag.String("dtypes", "", "the dtypes to check, with commas")
	only    = flag.String("only", "", "the one case to run, as a fault names it")
)

func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

func TestKernels(t *testing.T) {
	for _, platform := range []string{"cpu", fake.Full, fake.Bare, "cuda", "opencl", "sycl"} {
		t.Run(platform, func(t *testing.T) {
			d, err := device.Open(platform)
			check.Need(t, platform, err)
			if strings.Contains(d.Info().Model, "Oclgrind") {
				hostmem.IdlePeriod = 24 * time.Hour // it takes one call at a time, so the pool must free nothing in the background
			}
			if platform == "cuda" {
				restore, absent := cublaslt.Eager()
				defer restore()
				defer gpu.ForceHopper()()
				if absent != nil {
					t.Log("without cuBLASLt:", absent)
				}
			}
			if err := opstest.TestDevice(d, configFor(t, d)); err != nil {
				t.Errorf("%v\nThe flag -only runs one case.", err)
			}
		})
	}
}

func configFor(t *testing.T, d *device.Device) opstest.Config {
	config := opstest.Config{Cases: *cases, Ops: list(*opNames), Kernels: list(*kernels), Only: *only, Samples: samples()}
	for _, name := range list(*dtypes) {
		dt, err := tensor.ParseDType(name)
		if err != nil {
			t.Fatal(err)
		}
		config.Types |= tensor.SetOf(dt)
	}
	if *cases > 0 || *opNames+*kernels+*dtypes != "" {
		return config
	}
	if testing.Short() {
		config.Cases = opstest.Quick
	}
	if info := d.Info(); (info.Platform == "opencl" || info.Platform == "sycl") && info.Kind == driver.CPU {
		// Such a device takes about a second to compile each program.
		config.Ops, config.Types = []string{"Slice", "Gather", "Div", "Sum", "Softmax"}, tensor.SetOf(tensor.F32)
		config.Cases, config.Samples = opstest.Quick, nil
	}
	return config
}
