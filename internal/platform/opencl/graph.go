package opencl

import (
	"errors"
	"unsafe"

	"github.com/tenon/tenon/internal/gpu/gpustream"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// An executable has a cl_kernel for each launch, with its arguments set. A launch is then one call of the driver.
type executable []*kernel

// Prepare implements [gpustream.Instantiator].
func (*queue) Prepare(*gpustream.Node) {}

// Instantiate implements [gpustream.Instantiator].
func (q *queue) Instantiate(nodes []gpustream.Node) (gpustream.Executable, error) {
	defer dynlib.KeepSignals()()
	e := make(executable, 0, len(nodes))
	for i := range nodes {
		if err := e.add(q, &nodes[i]); err != nil {
			return nil, errors.Join(err, e.Free())
		}
	}
	return e, nil
}

func (e *executable) add(q *queue, n *gpustream.Node) error {
	if n.Call != nil {
		return errors.ErrUnsupported
	}
	shared, err := q.kernelOf(n.Function)
	if err != nil {
		return err
	}
	k := &kernel{kernelInfo: shared.kernelInfo, bound: make([]boundArg, len(shared.bound))}
	if k.handle, err = create(&clCreateKernel, k.program, uintptr(unsafe.Pointer(dynlib.CString(k.name)))); err != nil {
		return err
	}
	*e = append(*e, k)
	return k.bind(&n.Grid, n.Args)
}

func (e executable) Launch(native gpustream.Native) error {
	for _, k := range e {
		if err := k.enqueue(native.(*queue)); err != nil {
			return err
		}
	}
	return nil
}

// Free needs no wait, because a queued launch retains its kernel.
func (e executable) Free() (err error) {
	for _, k := range e {
		err = errors.Join(err, call(&clReleaseKernel, k.handle))
	}
	return err
}
