package opencl

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// A kernel is a cl_kernel. Its arguments are state, so mu is held from setting them until the launch is queued.
type kernel struct {
	kernelInfo
	handle uintptr

	mu    sync.Mutex
	bound []boundArg

	// What the driver reads during a call lives here, on the heap, so that a launch allocates nothing.
	callArgs      [9]uintptr
	global, local [3]uintptr
	axes          int
}

// kernelInfo is what all the cl_kernels of one function have in common.
type kernelInfo struct {
	device       *Device
	program      uintptr
	serializer   *serializer // nil unless the driver needs one
	name         string
	maxGroupSize int
}

// A boundArg is the value that a kernel's argument has now, which need not be set again.
type boundArg struct {
	value  []byte // empty if unknown
	serial uint64 // of the Memory, since a new buffer can have a freed one's handle
}

func newKernel(p *program, name string) (*kernel, error) {
	defer dynlib.KeepSignals()()
	handle, err := create(&clCreateKernel, p.handle, uintptr(unsafe.Pointer(dynlib.CString(name))))
	if err != nil {
		return nil, err
	}
	general := &query{proc: &clGetKernelInfo, object: handle}
	onDevice := &query{proc: &clGetKernelWorkGroupInfo, object: handle, device: p.device.id}
	k := &kernel{handle: handle, bound: make([]boundArg, value[uint32](general, kernelNumArgs))}
	k.kernelInfo = kernelInfo{
		device:       p.device,
		program:      p.handle,
		serializer:   p.serializer,
		name:         name,
		maxGroupSize: min(int(value[uintptr](onDevice, kernelWorkGroupSize)), p.device.info.MaxGroupSize),
	}
	if err := cmp.Or(general.err, onDevice.err); err != nil {
		return nil, errors.Join(err, call(&clReleaseKernel, handle))
	}
	return k, nil
}

func (k *kernel) MaxGroupSize() int { return k.maxGroupSize }

func (q *queue) Launch(f driver.Function, grid driver.Grid, args []driver.Arg) error {
	k, err := q.kernelOf(f)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.bind(&grid, args); err != nil {
		return err
	}
	return k.enqueue(q)
}

func (q *queue) kernelOf(f driver.Function) (*kernel, error) {
	k, ok := f.(*kernel)
	if !ok || k.device != q.device {
		return nil, errs.Argumentf("opencl: the function was not loaded on this device")
	}
	return k, nil
}

// bind checks and sets the grid and the arguments.
func (k *kernel) bind(grid *driver.Grid, args []driver.Arg) (err error) {
	if len(args) != len(k.bound) {
		return errs.Argumentf("opencl: %s takes %d arguments, got %d", k.name, len(k.bound), len(args))
	}
	if k.axes, err = gpu.WorkSizes(&k.global, &k.local, grid, k.maxGroupSize); err != nil {
		return fmt.Errorf("opencl: %s %w", k.name, err)
	}
	for i := range args {
		if err := k.setArg(i, &args[i]); err != nil {
			return errs.Argumentf("argument %d of %s: %w", i, k.name, err)
		}
	}
	return nil
}

// enqueue launches the kernel as it was last bound.
func (k *kernel) enqueue(q *queue) (err error) {
	k.callArgs = [...]uintptr{q.handle, k.handle, uintptr(k.axes), 0,
		uintptr(unsafe.Pointer(&k.global)), uintptr(unsafe.Pointer(&k.local)), 0, 0, 0}
	if k.serializer != nil {
		err = k.serializer.enqueue(k.device, &k.callArgs)
	} else {
		err = call(&clEnqueueNDRangeKernel, k.callArgs[:]...)
	}
	if err != nil {
		return fmt.Errorf("launching %s on %v work-items in groups of %v: %w", k.name, k.global, k.local, err)
	}
	return nil
}

func (k *kernel) setArg(i int, arg *driver.Arg) error {
	var null Memory
	value, m := arg.Value, &null
	if value == nil {
		if arg.Memory != nil {
			var ok bool
			if m, ok = arg.Memory.(*Memory); !ok || m.context != k.device.context {
				return errors.New("the memory belongs to another device")
			}
		}
		value = unsafe.Slice((*byte)(unsafe.Pointer(&m.handle)), unsafe.Sizeof(m.handle))
	}
	if len(value) == 0 {
		return errors.New("the value is empty")
	}
	b := &k.bound[i]
	if b.serial == m.serial && bytes.Equal(b.value, value) {
		return nil
	}
	b.value, b.serial = append(b.value[:0], value...), m.serial
	k.callArgs = [9]uintptr{k.handle, uintptr(i), uintptr(len(value)), uintptr(unsafe.Pointer(&b.value[0]))}
	err := call(&clSetKernelArg, k.callArgs[:4]...)
	if err != nil {
		b.value = b.value[:0]
	}
	return err
}
