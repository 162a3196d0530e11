package opstest

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/tensor"
)

// flushesSubnormals reports whether the device's float32 lacks subnormals, which only OpenCL C allows.
// A device that claims them is tried as well, since its driver can be set to flush them in every program.
func flushesSubnormals(d *device.Device) bool {
	info := d.Info()
	if info.Platform != "opencl" && info.Platform != "sycl" {
		return false
	}
	if info.Platform == "opencl" && !slices.Contains(info.Features, "subnormals") { // SYCL's interface does not say
		return true
	}
	half, err := halveSmallestNormal(d)
	return err == nil && half == 0
}

// halveSmallestNormal uses a program of its own, so that a kernel under test cannot excuse itself.
func halveSmallestNormal(d *device.Device) (float32, error) {
	loader, loads := d.Driver().(driver.Loader)
	launcher, launches := d.Stream().Driver().(driver.Launcher)
	if !loads || !launches {
		return 0, errors.ErrUnsupported
	}
	program, err := loader.Load(driver.Source{Name: "halve", OpenCL: "kernel void halve(global float* x) { *x *= 0.5f; }"})
	if err != nil {
		return 0, err
	}
	halve, err := program.Function("halve")
	if err != nil {
		return 0, err
	}
	x, err := tensor.Vector([]float32{0x1p-126}).To(d)
	if err != nil {
		return 0, err
	}
	defer x.Release()
	storage, err := x.Storage(d.Stream())
	if err != nil {
		return 0, err
	}
	err = launcher.Launch(halve, driver.Grid{}, []driver.Arg{{Memory: storage.Buffer.Driver()}})
	values, readErr := tensor.Values[float32](x)
	if err = cmp.Or(err, readErr); err != nil {
		return 0, err
	}
	return values[0], nil
}

// flushSubnormals sets subnormals to zero, for a device whose float32 has none.
func (a *array) flushSubnormals() {
	if a.dtype == tensor.MXFP4 { // whose two least scales are subnormal
		for i := range a.len() {
			a.element(i)[0] = max(a.element(i)[0], 2)
		}
	}
	if a = a.parts(); !hasFloat32Range(a.dtype) {
		return
	}
	for i := range a.len() {
		if math.Abs(a.float(i)) < floatFormats[a.dtype].smallestNormal() {
			a.setFloat(i, 0)
		}
	}
}

// hasFloat32Range reports whether the subnormals of dt are those of float32.
func hasFloat32Range(dt tensor.DType) bool { return dt == tensor.F32 || dt == tensor.BF16 }
