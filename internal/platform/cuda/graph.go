package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/tenon/tenon/internal/gpu/gpustream"
)

// kernelNodeParams mirrors CUDA_KERNEL_NODE_PARAMS_v2.
type kernelNodeParams struct {
	function uintptr
	grid     [7]uint32 // in the order of cuLaunchKernel's arguments
	args     *unsafe.Pointer
	_        [3]uintptr // extra, kern and ctx
}

// edgeData mirrors CUgraphEdgeData.
type edgeData struct {
	fromPort, toPort, kind uint8
	_                      [5]uint8
}

// An executable is a CUgraphExec.
type executable struct {
	device *Device
	handle uintptr
}

func (e *executable) Launch(native gpustream.Native) error {
	return native.(*stream).enqueue(&cuGraphLaunch, e.handle)
}

// Free needs no wait: the driver keeps a graph until its launches have run.
func (e *executable) Free() error { return e.device.call(&cuGraphExecDestroy, e.handle) }

// Prepare implements [gpustream.Instantiator].
func (s *stream) Prepare(n *gpustream.Node) { s.device.dependentFunction(n) }

// Instantiate implements [gpustream.Instantiator].
func (s *stream) Instantiate(nodes []gpustream.Node) (gpustream.Executable, error) {
	e := &executable{device: s.device}
	err := s.device.Within(func() error {
		b := &graphBuilder{device: s.device}
		if err := call(&cuGraphCreate, uintptr(unsafe.Pointer(&b.graph)), 0); err != nil {
			return err
		}
		var err error
		for i := 0; i < len(nodes) && err == nil; i++ {
			if nodes[i].Call != nil {
				err = b.addCall(nodes[i].Call)
			} else {
				err = b.addLaunch(&nodes[i])
			}
		}
		if err == nil {
			err = call(&cuGraphInstantiate, uintptr(unsafe.Pointer(&e.handle)), b.graph, 0)
		}
		if closing := b.close(); err == nil && closing != nil {
			return errors.Join(closing, e.Free())
		}
		return err
	})
	switch {
	case errors.Is(err, notSupported):
		s.device.needsFullEdges.Store(true)
		return nil, errors.ErrUnsupported
	case errors.Is(err, captureInvalidated):
		return nil, errors.ErrUnsupported
	case err != nil:
		return nil, fmt.Errorf("building a graph: %w", err)
	}
	return e, nil
}

// A graphBuilder makes a chain of nodes, within its device's context. It adds launches as nodes and does not capture them,
// since a capture restricts what other threads may do.
type graphBuilder struct {
	device       *Device
	graph        uintptr
	last         uintptr // the latest node, or 0
	lastIsKernel bool
	capturing    *stream // made for the first library call
	frame        frame
}

func (b *graphBuilder) close() error {
	err := call(&cuGraphDestroy, b.graph)
	if b.capturing != nil {
		err = cmp.Or(err, b.capturing.Close())
	}
	return err
}

// fullEdge returns the list of dependencies that makes a new node start after the latest has finished.
func (b *graphBuilder) fullEdge() (list *uintptr, length uintptr) {
	if b.last == 0 {
		return nil, 0
	}
	return &b.last, 1
}

func (b *graphBuilder) addLaunch(n *gpustream.Node) error {
	fn, waits := n.Function, false
	if dependent := b.device.dependentFunction(n); dependent != nil {
		fn, waits = dependent, b.lastIsKernel
	}
	fr := &b.frame
	f, err := fr.setLaunch(b.device, fn, &n.Grid, n.Args)
	if err != nil {
		return err
	}
	params := &kernelNodeParams{function: f.handle, args: unsafe.SliceData(fr.pointers)}
	for i := range params.grid {
		params.grid[i] = uint32(fr.args[1+i])
	}
	after, count := b.fullEdge()
	if waits {
		after, count = nil, 0
	}
	var node uintptr
	err = call(&cuGraphAddKernelNode, uintptr(unsafe.Pointer(&node)), b.graph,
		uintptr(unsafe.Pointer(after)), count, uintptr(unsafe.Pointer(params)))
	if err == nil && f.cluster > 1 {
		a := clusterAttribute(f.cluster)
		err = call(&cuGraphKernelNodeSetAttribute, node, uintptr(a.id), uintptr(unsafe.Pointer(&a.value)))
	}
	if err == nil && waits {
		edge := &edgeData{fromPort: portProgrammatic, kind: dependencyProgrammatic}
		err = call(&cuGraphAddDependencies, b.graph,
			uintptr(unsafe.Pointer(&b.last)), uintptr(unsafe.Pointer(&node)), uintptr(unsafe.Pointer(edge)), 1)
	}
	if err != nil {
		return fmt.Errorf("adding %s on %v: %w", f.name, n.Grid, err)
	}
	b.last, b.lastIsKernel = node, true
	return nil
}

// addCall captures what a library queues, as a child graph. The stream is private and does not block, and the mode is
// relaxed, so other threads may allocate, free and wait for their streams meanwhile.
func (b *graphBuilder) addCall(queue func(gpustream.Native) error) (err error) {
	if b.capturing == nil {
		if b.capturing, err = b.device.newStream(); err != nil {
			return err
		}
	}
	if err := call(&cuStreamBeginCapture, b.capturing.handle, captureRelaxed); err != nil {
		return err
	}
	var child, node uintptr
	queued := queue(b.capturing)
	if err := call(&cuStreamEndCapture, b.capturing.handle, uintptr(unsafe.Pointer(&child))); err != nil {
		return err // it explains the library's error, if there is one
	}
	if err = queued; err == nil {
		after, count := b.fullEdge()
		err = call(&cuGraphAddChildGraphNode, uintptr(unsafe.Pointer(&node)), b.graph, uintptr(unsafe.Pointer(after)), count, child)
	}
	b.last, b.lastIsKernel = node, false
	return cmp.Or(err, call(&cuGraphDestroy, child))
}
