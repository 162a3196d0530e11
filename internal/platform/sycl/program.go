package sycl

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/kernelcache"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// Load implements [driver.Loader].
func (d *Device) Load(src driver.Source) (driver.Program, error) {
	if src.OpenCL == "" {
		return nil, errs.Argumentf("sycl: program %q has no OpenCL C source", src.Name)
	}
	src.PTX = ""
	return d.programs.Load(src)
}

// compiler implements [kernelcache.Compiler]. The interface neither gives nor takes a program's binary.
type compiler struct{ *Device }

func (compiler) Restore(driver.Source, []byte) (kernelcache.Program, error) {
	return nil, errors.ErrUnsupported
}

func (d compiler) Compile(src driver.Source) (p kernelcache.Program, compiled bool, err error) {
	defer dynlib.KeepSignals()()
	bundle := bundleCreate.Call(d.context, d.id, uintptr(unsafe.Pointer(dynlib.CString(src.OpenCL))), uintptr(unsafe.Pointer(dynlib.CString(src.Options))))
	if bundle == 0 {
		return nil, false, fmt.Errorf("sycl: building %q failed; SYCL gives no log, but the same device under opencl does", src.Name)
	}
	return &program{device: d.Device, bundle: bundle}, true, nil
}

type program struct {
	device  *Device
	bundle  uintptr
	kernels []uintptr // for Close to delete
}

func (*program) Binary() ([]byte, error) { return nil, errors.ErrUnsupported }

func (p *program) Function(name string) (driver.Function, error) {
	defer dynlib.KeepSignals()()
	handle, err := create(bundleKernel, p.bundle, uintptr(unsafe.Pointer(dynlib.CString(name))))
	if err != nil {
		return nil, err
	}
	p.kernels = append(p.kernels, handle)
	count := uint32(kernelArgs.Call(handle))
	return &kernel{
		device: p.device, handle: handle, name: name, maxGroupSize: min(int(kernelGroupSize.Call(handle)), p.device.info.MaxGroupSize),
		args: make([]uintptr, count), kinds: make([]uint32, count),
	}, nil
}

func (p *program) Close() error {
	for _, k := range p.kernels {
		kernelDelete.Call(k)
	}
	bundleDelete.Call(p.bundle)
	return nil
}

// A kernel is a sycl::kernel.
type kernel struct {
	device       *Device
	handle       uintptr
	name         string
	maxGroupSize int

	// What the runtime reads during a launch lives here, on the heap, so that a launch allocates nothing.
	mu            sync.Mutex
	args          []uintptr
	kinds         []uint32
	value         []byte
	global, local [3]uintptr
	callArgs      [10]uintptr
}

func (k *kernel) MaxGroupSize() int { return k.maxGroupSize }

func (k *kernel) call(p *dynlib.Proc, args ...uintptr) uintptr {
	return p.Call(append(k.callArgs[:0], args...)...)
}

func (q *queue) Launch(f driver.Function, grid driver.Grid, args []driver.Arg) error {
	k, ok := f.(*kernel)
	switch {
	case !ok || k.device != q.device:
		return errs.Argumentf("sycl: the function was not loaded on this device")
	case len(args) != len(k.args):
		return errs.Argumentf("sycl: %s takes %d arguments, got %d", k.name, len(k.args), len(args))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	axes, err := gpu.WorkSizes(&k.global, &k.local, &grid, k.maxGroupSize)
	if err != nil {
		return fmt.Errorf("sycl: %s %w", k.name, err)
	}
	// SYCL's last axis is OpenCL's first.
	slices.Reverse(k.global[:axes])
	slices.Reverse(k.local[:axes])
	defer k.dropArgs()
	for i := range args {
		if err := k.setArg(i, &args[i]); err != nil {
			return errs.Argumentf("argument %d of %s: %w", i, k.name, err)
		}
	}
	launch, err := made(queueSubmit, k.call(queueSubmit, k.handle, q.handle,
		uintptr(unsafe.Pointer(unsafe.SliceData(k.args))), uintptr(unsafe.Pointer(unsafe.SliceData(k.kinds))), uintptr(len(args)),
		uintptr(unsafe.Pointer(&k.global)), uintptr(unsafe.Pointer(&k.local)), uintptr(axes), 0, 0))
	if err != nil {
		return errs.Argumentf("launching %s on %v: %w", k.name, grid, err)
	}
	k.call(eventDelete, launch)
	return nil
}

func (k *kernel) setArg(i int, arg *driver.Arg) (err error) {
	m, isOurs := arg.Memory.(*Memory)
	switch {
	case len(arg.Value) > 0:
		k.value = append(k.value[:0], arg.Value...)
		k.kinds[i] = argRaw
		k.args[i], err = made(rawArgCreate, k.call(rawArgCreate, uintptr(unsafe.Pointer(&k.value[0])), uintptr(len(k.value))))
	case arg.Value != nil:
		err = errors.New("the value is empty")
	case arg.Memory == nil:
		k.args[i], k.kinds[i] = 0, argPointer
	case !isOurs || m.device != k.device:
		err = errors.New("the memory belongs to another device")
	default:
		k.args[i], k.kinds[i] = m.pointer, argPointer
	}
	return err
}

func (k *kernel) dropArgs() {
	for i, kind := range k.kinds {
		if kind == argRaw {
			k.call(rawArgDelete, k.args[i])
		}
	}
	clear(k.kinds)
}
