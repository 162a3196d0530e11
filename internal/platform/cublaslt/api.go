// Package cublaslt runs matrix products in NVIDIA's cuBLASLt 12 or 13, where that is installed.
// Sums are kept in float32 or float64 throughout: TF32 and reductions in a half type stay off.
package cublaslt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/platform/cuda"
	"github.com/tenon/tenon/internal/platform/dynlib"
	"github.com/tenon/tenon/tensor"
)

var (
	getVersion      = dynlib.Proc{Name: "cublasLtGetVersion"}
	getStatusName   = dynlib.Proc{Name: "cublasLtGetStatusName"}
	create          = dynlib.Proc{Name: "cublasLtCreate"}
	matmul          = dynlib.Proc{Name: "cublasLtMatmul"}
	getHeuristic    = dynlib.Proc{Name: "cublasLtMatmulAlgoGetHeuristic"}
	operationClass  = newClass("cublasLtMatmulDesc")
	layoutClass     = newClass("cublasLtMatrixLayout")
	preferenceClass = newClass("cublasLtMatmulPreference")
)

// These are from cublasLt.h, cublas_api.h and library_types.h.
const (
	computeFloat32 = 68
	computeFloat64 = 70

	layoutBatchCount  = 5
	layoutBatchStride = 6

	operationTransposeA = 3
	operationTransposeB = 4
	operationEpilogue   = 7
	operationBias       = 8

	preferenceWorkspace  = 1
	preferenceReductions = 3
	preferenceAlignmentA = 5 // those of B, C and D follow

	transposed          = 1
	epilogueBias        = 4
	reduceInComputeType = 2
)

var dataTypes = [...]uintptr{tensor.F32: 0, tensor.F64: 1, tensor.F16: 2, tensor.BF16: 14}

// heuristic mirrors cublasLtMatmulHeuristicResult_t.
type heuristic struct {
	algorithm [8]uint64
	workspace uint64
	status    int32
	_         [5]int32
}

// load loads the library the first time, which can take most of a second.
var load = sync.OnceValue(func() error { return open(os.Getenv("TENON_CUBLASLT"), cuda.DriverMajor()) })

// major is the version of the library, once it is loaded.
var major int

// open loads a library for a driver that supports the CUDA release of a major version. A newer library loads, but cannot run.
func open(setting string, driverMajor int) error {
	names := []string{setting}
	switch setting {
	case "off":
		return errors.New("TENON_CUBLASLT is off")
	case "":
		names = libraryNames(12)
		if driverMajor >= 13 {
			names = append(libraryNames(13), names...)
		}
	}
	library, err := dynlib.Open(names...)
	if err != nil {
		return err
	}
	procs := []*dynlib.Proc{&getVersion, &getStatusName, &create, &matmul, &getHeuristic}
	for _, c := range []*class{operationClass, layoutClass, preferenceClass} {
		procs = append(procs, &c.create, &c.set, &c.destroy)
	}
	if err := library.Bind(procs...); err != nil {
		return err
	}
	switch major = int(getVersion.Call() / 10000); {
	case major != 12 && major != 13:
		return fmt.Errorf("cuBLASLt has version %d, want 12 or 13", major)
	case major > driverMajor:
		return fmt.Errorf("cuBLASLt %d needs a driver for CUDA %[1]d, and this one is for CUDA %d", major, driverMajor)
	}
	return nil
}

// libraryNames lists a version's name on the system's search path, and then its paths in the CUDA toolkit.
func libraryNames(version int) []string {
	if runtime.GOOS != "windows" {
		name := fmt.Sprint("libcublasLt.so.", version)
		return []string{name, "/usr/local/cuda/lib64/" + name}
	}
	name := fmt.Sprintf("cublasLt64_%d.dll", version)
	if toolkit := os.Getenv("CUDA_PATH"); filepath.IsAbs(toolkit) {
		return []string{name, filepath.Join(toolkit, "bin", "x64", name), filepath.Join(toolkit, "bin", name)}
	}
	return []string{name}
}

// failure returns the error for what a function returned.
func failure(p *dynlib.Proc, result uintptr) error {
	if status := uint32(result); status != 0 {
		return fmt.Errorf("%s: %s", p.Name, dynlib.TextAt(getStatusName.Call(uintptr(status))))
	}
	return nil
}

// A class is a kind of descriptor.
type class struct{ create, set, destroy dynlib.Proc }

func newClass(name string) *class {
	return &class{dynlib.Proc{Name: name + "Create"}, dynlib.Proc{Name: name + "SetAttribute"}, dynlib.Proc{Name: name + "Destroy"}}
}

// A descriptor is an object in the library's host memory. It keeps the first error in making it.
type descriptor struct {
	class  *class
	handle uintptr
	err    error
}

// describe makes a descriptor, which is destroyed when it is collected. Unused arguments are ignored.
func (c *class) describe(args [4]uintptr) *descriptor {
	d := &descriptor{class: c}
	d.err = failure(&c.create, c.create.Call(uintptr(unsafe.Pointer(&d.handle)), args[0], args[1], args[2], args[3]))
	if d.err == nil {
		runtime.AddCleanup(d, func(handle uintptr) { c.destroy.Call(handle) }, d.handle)
	}
	return d
}

func set[T uint32 | uint64](d *descriptor, attribute uintptr, value T) {
	if d.err == nil {
		d.err = failure(&d.class.set, d.class.set.Call(d.handle, attribute, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value)))
	}
}
