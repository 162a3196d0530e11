package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/gpu/kernelcache"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

type program struct {
	device *Device
	handle uintptr
	name   string

	serializer *serializer // nil unless the driver needs one
	kernels    []*kernel   // for Close to release
}

// Load implements [driver.Loader].
func (d *Device) Load(src driver.Source) (driver.Program, error) {
	if src.OpenCL == "" {
		return nil, errs.Argumentf("opencl: program %q has no OpenCL C source", src.Name)
	}
	src.PTX = ""
	return d.programs.Load(src)
}

// compiler implements [kernelcache.Compiler].
type compiler struct{ *Device }

func (d compiler) Restore(src driver.Source, code []byte) (kernelcache.Program, error) {
	defer dynlib.KeepSignals()()
	size, start := uintptr(len(code)), &code[0]
	handle, err := create(&clCreateProgramWithBinary, d.context, 1, uintptr(unsafe.Pointer(&d.id)),
		uintptr(unsafe.Pointer(&size)), uintptr(unsafe.Pointer(&start)), 0)
	if err != nil {
		return nil, err
	}
	return d.build(handle, src)
}

func (d compiler) Compile(src driver.Source) (p kernelcache.Program, compiled bool, err error) {
	if !d.hasCompiler {
		return nil, false, fmt.Errorf("opencl: %s has no compiler, and no blob holds program %q: %w",
			d.info.Model, src.Name, errors.ErrUnsupported)
	}
	defer dynlib.KeepSignals()()
	text := dynlib.CString(src.OpenCL)
	handle, err := create(&clCreateProgramWithSource, d.context, 1, uintptr(unsafe.Pointer(&text)), 0)
	if err == nil {
		p, err = d.build(handle, src)
	}
	return p, true, err
}

// build takes over a new cl_program and makes it ready to run.
func (d compiler) build(handle uintptr, src driver.Source) (kernelcache.Program, error) {
	p := &program{device: d.Device, handle: handle, name: src.Name}
	if d.isPoCL() && d.info.Kind == driver.CPU {
		p.serializer = serializerFor(src)
	}
	err := call(&clBuildProgram, handle, 1, uintptr(unsafe.Pointer(&d.id)),
		uintptr(unsafe.Pointer(dynlib.CString(src.Options))), 0, 0)
	if err != nil {
		log := (&query{proc: &clGetProgramBuildInfo, object: handle, device: d.id}).text(programBuildLog)
		return nil, errors.Join(fmt.Errorf("building %q: %w\n%s", src.Name, err, log), p.Close())
	}
	return p, nil
}

// Binary returns the program's code for its device.
func (p *program) Binary() ([]byte, error) {
	defer dynlib.KeepSignals()() // some drivers generate the code only now
	defer p.serializer.pause()()
	q := &query{proc: &clGetProgramInfo, object: p.handle}
	// An adopted context may have several devices. The program was built for one, and is empty for the others.
	sizes := list[uintptr](q, programBinarySizes)
	index := slices.IndexFunc(sizes, func(size uintptr) bool { return size > 0 })
	if index < 0 {
		return nil, cmp.Or(q.err, fmt.Errorf("opencl: the driver gives no binary of program %q", p.name))
	}
	buffers := make([]*byte, len(sizes))
	for i, size := range sizes {
		buffers[i] = &make([]byte, size+1)[0]
	}
	q.read(programBinaries, unsafe.Pointer(&buffers[0]), uintptr(len(buffers))*unsafe.Sizeof(buffers[0]))
	return unsafe.Slice(buffers[index], sizes[index]), q.err
}

func (p *program) Function(name string) (driver.Function, error) {
	k, err := newKernel(p, name)
	if err != nil {
		return nil, err
	}
	p.kernels = append(p.kernels, k)
	return k, nil
}

func (p *program) Close() error {
	defer p.serializer.pause()() // its event would keep the context alive
	var err error
	for _, k := range p.kernels {
		err = errors.Join(err, call(&clReleaseKernel, k.handle))
	}
	return errors.Join(err, call(&clReleaseProgram, p.handle))
}
