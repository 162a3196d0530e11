package compat

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/device/opencl"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/profile"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

const release = "testdata/937b701/"

func TestTensorFiles(t *testing.T) {
	type tensors = map[string]*tensor.Tensor
	x := check.Iota[float32](2, 3)
	check.Tensors(t, tensors{"x": check.Must(npy.Load(release + "x.npy"))}, tensors{"x": x})
	for _, name := range []string{"set.npz", "compressed.npz"} {
		check.Tensors(t, check.Must(npy.LoadArchive(release+name)),
			tensors{"x": check.Must(ops.Cast(x, tensor.F16)), "y": tensor.Scalar[int64](-7), "z": tensor.Vector([]complex64{1 + 2i})})
	}
	check.Tensors(t, check.Must(safetensors.Load(release+"model.safetensors")),
		tensors{"fc.weight": check.Must(ops.Cast(x, tensor.BF16)), "mask": tensor.Vector([]bool{true, false})})
}

// summary.json is what the release itself made of the profile.
func TestTrace(t *testing.T) {
	var want profile.Summary
	check.OK(t, json.Unmarshal(check.Must(os.ReadFile(release+"summary.json")), &want))
	trace := check.Must(os.Open(release + "trace.json"))
	defer trace.Close()
	if got := check.Must(profile.Read(trace)); len(got.Rows) == 0 || !slices.Equal(got.Rows, want.Rows) {
		t.Errorf("the summary is\n%v, want\n%v", got, &want)
	}
}

// The blob is for Oclgrind, whose device is the same on every machine. make test-oclgrind runs this.
func TestBlob(t *testing.T) {
	d, err := device.Open("opencl")
	check.Need(t, "opencl", err)
	err = opencl.ImportPrograms(d, check.Must(os.ReadFile(release+"programs.blob")))
	if d.Info().Model != "Oclgrind Simulator" {
		check.Fails(t, err, tensor.ErrArgument, `made for "opencl Oclgrind Simulator"`)
		return
	}
	check.OK(t, err)
	program := check.Must(d.Driver().(driver.Loader).Load(driver.Source{OpenCL: "kernel void one(global int *x) { *x = 1; }", Options: "-w"}))
	check.Must(program.Function("one"))
	check.Equal(t, "the programs compiled", opencl.CompileCount(d), 0)
}
