package gpu_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
)

// A recorder is a device that keeps the sources that it is asked to build.
type recorder struct {
	kernelLimit int
	failure     error
	sources     []string
	options     []string
}

func (r *recorder) Load(src driver.Source) (driver.Program, error) {
	r.sources, r.options = append(r.sources, src.OpenCL), append(r.options, src.Options)
	return r, r.failure
}
func (r *recorder) Function(string) (driver.Function, error) { return r, nil }
func (r *recorder) MaxGroupSize() int                        { return r.kernelLimit }

func (r *recorder) Launch(driver.Function, driver.Grid, []driver.Arg) error { return nil }

func (r *recorder) queue(deviceLimit int) *gpu.Queue {
	return gpu.NewLibrary(r, driver.Info{MaxGroupSize: deviceLimit}, nil).NewQueue(r)
}

var sample = &gpu.Module{Name: "sample", Source: "a.cl", GroupSize: 256, Files: fstest.MapFS{
	"a.cl": {Data: []byte("#include \"b.h\"\r\n#include \"b.h\"\nlast")},
	"b.h":  {Data: []byte("included")},
}}

func TestGroupSizeFitsDeviceAndKernel(t *testing.T) {
	for _, c := range []struct {
		device, kernel int
		builds         []int
	}{
		{1024, 1024, []int{256}},
		{100, 100, []int{64}},
		{1, 1, []int{1}},
		{1024, 48, []int{256, 32}},
	} {
		r := &recorder{kernelLimit: c.kernel}
		f, err := r.queue(c.device).Function(sample.Kernel("k"))
		if err != nil || f.GroupSize != slices.Min(c.builds) {
			t.Fatalf("%+v: got %+v, error %v", c, f, err)
		}
		if !slices.EqualFunc(r.sources, c.builds, func(source string, size int) bool {
			return strings.HasPrefix(source, fmt.Sprintf("#define GROUP_SIZE %d\n", size))
		}) {
			t.Errorf("%+v: the %d builds have other group sizes", c, len(r.sources))
		}
	}
}

func TestKernelIsLoadedOnceItSucceeds(t *testing.T) {
	r := &recorder{kernelLimit: 256, failure: errors.New("no compiler")}
	q, kernels := r.queue(256), []*gpu.Kernel{sample.Kernel("a"), sample.Kernel("b")}
	if _, err := q.Function(kernels[0]); !errors.Is(err, r.failure) || !strings.Contains(err.Error(), "sample") {
		t.Errorf("got %v, want the build's error and the module's name", err)
	}
	r.failure, r.sources = nil, nil
	var users sync.WaitGroup
	for i := range 16 {
		users.Go(func() {
			if _, err := q.Function(kernels[i%2]); err != nil {
				t.Error(err)
			}
		})
	}
	users.Wait()
	if len(r.sources) != len(kernels) {
		t.Errorf("%d kernels took %d loads", len(kernels), len(r.sources))
	}
}

func TestOnlySmallLaunchesOnACPUAreUnoptimised(t *testing.T) {
	heavy := *sample
	heavy.Heavy = true
	for _, c := range []struct {
		kind        driver.Kind
		module      *gpu.Module
		groups      []int
		unoptimised []bool
	}{
		{driver.CPU, sample, []int{1, 255}, []bool{true}},
		{driver.CPU, sample, []int{256, 1, 9000}, []bool{true, false}},
		{driver.CPU, &heavy, []int{1}, []bool{false}},
		{driver.GPU, sample, []int{1}, []bool{false}},
	} {
		r := &recorder{}
		q := gpu.NewLibrary(r, driver.Info{Kind: c.kind}, nil).NewQueue(r)
		f := check.Must(q.Function(c.module.Kernel("k")))
		for _, groups := range c.groups {
			check.OK(t, gpu.Launch(q, f, groups, new(int64)))
		}
		if !slices.EqualFunc(r.options, c.unoptimised, func(options string, want bool) bool { return strings.Contains(options, "UNOPTIMISED") == want }) {
			t.Errorf("%+v: built with %q", c, r.options)
		}
	}
}

func TestHeaderIsIncludedOnce(t *testing.T) {
	text, err := sample.CUDA()
	want := "#line 1 \"b.h\"\nincluded\n#line 2 \"a.cl\"\n#line 3 \"a.cl\"\nlast\n"
	if err != nil || !strings.HasSuffix(text, want) {
		t.Errorf("got %q, error %v; want it to end with %q", text, err, want)
	}
}
