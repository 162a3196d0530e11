// Write made the files of the folder above, when it was built at commit 937b701 and run there with Oclgrind as the OpenCL driver.
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/device/opencl"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/profile"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

func main() {
	x := must(tensor.FromSlice([]float32{0, 1, 2, 3, 4, 5}, 2, 3))
	set := map[string]*tensor.Tensor{
		"x": must(ops.Cast(x, tensor.F16)), "y": tensor.Scalar[int64](-7), "z": tensor.Vector([]complex64{1 + 2i}),
	}
	model := map[string]*tensor.Tensor{"fc.weight": must(ops.Cast(x, tensor.BF16)), "mask": tensor.Vector([]bool{true, false})}

	d := must(device.Open("opencl"))
	must(d.Driver().(driver.Loader).Load(driver.Source{OpenCL: "kernel void one(global int *x) { *x = 1; }", Options: "-w"}))
	blob := must(opencl.ExportPrograms(d))

	trace := must(os.Create("trace.json"))
	p := profile.Start(trace)
	z := must(set["z"].To(d))
	must(ops.Mul(z, z)) // falls back to the host
	must(ops.Exp(must(x.To(d))))
	must(ops.Exp(x))
	must(ops.Exp(x))
	summary := must(p.Stop())

	must(0, errors.Join(
		npy.Save("x.npy", x),
		npy.SaveArchive("set.npz", set),
		npy.SaveArchive("compressed.npz", set, npy.Compressed()),
		safetensors.Save("model.safetensors", model, map[string]string{"format": "pt"}),
		os.WriteFile("programs.blob", blob, 0o644),
		os.WriteFile("summary.json", must(json.Marshal(summary)), 0o644),
		trace.Close()))
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
