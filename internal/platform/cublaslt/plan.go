package cublaslt

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/platform/cuda"
	"github.com/tenon/tenon/tensor"
)

const (
	maxWorkspace = 32 << 20 // what NVIDIA advises for its largest GPUs
	maxAlignment = 256      // also that which the workspace needs
	maxPlans     = 1024
)

// A layout is a batch of column-major matrices.
type layout struct {
	rows, columns, pitch, batchStride int
}

// A problem is D = op(A)·op(B) + bias as cuBLASLt sees it, with all that decides the choice of an algorithm.
type problem struct {
	device     *cuda.Device
	dtype      tensor.DType
	batch      int
	layouts    [3]layout // of A, B and D
	transposed [2]bool
	alignments [4]uintptr // of A, B, D and the bias; 0 if there is none
}

// A plan runs one problem.
type plan struct {
	err       error // why the library cannot run the problem
	handle    uintptr
	layouts   [3]*descriptor
	heuristic heuristic
	alpha     uint64 // 1, in the type of the sums
	beta      uint64

	mutex     sync.Mutex // guards operation, which holds the address of the bias
	operation *descriptor
}

var cache struct {
	sync.Mutex
	handles map[*cuda.Device]uintptr
	plans   map[problem]*plan
}

// planFor returns the plan for pr, which is made the first time.
func planFor(pr problem) *plan {
	cache.Lock()
	defer cache.Unlock()
	if pl, ok := cache.plans[pr]; ok {
		return pl
	}
	if cache.plans == nil || len(cache.plans) >= maxPlans {
		cache.plans = map[problem]*plan{}
	}
	cache.plans[pr] = newPlan(pr)
	return cache.plans[pr]
}

func newPlan(pr problem) *plan {
	pl := &plan{alpha: 0x3f80_0000}
	compute, scale := uintptr(computeFloat32), tensor.F32
	if pr.dtype == tensor.F64 {
		pl.alpha, compute, scale = 0x3ff<<52, computeFloat64, tensor.F64
	}
	pl.operation = operationClass.describe([4]uintptr{compute, dataTypes[scale]})
	for i, attribute := range []uintptr{operationTransposeA, operationTransposeB} {
		if pr.transposed[i] {
			set[uint32](pl.operation, attribute, transposed)
		}
	}
	if alignment := pr.alignments[3]; alignment != 0 {
		set[uint32](pl.operation, operationEpilogue, epilogueBias)
		set(pl.operation, operationBias, uint64(alignment)) // the heuristic looks only at how the address is aligned
	}
	for i, l := range pr.layouts {
		pl.layouts[i] = layoutClass.describe([4]uintptr{dataTypes[pr.dtype], uintptr(l.rows), uintptr(l.columns), uintptr(l.pitch)})
		set(pl.layouts[i], layoutBatchCount, uint32(pr.batch))
		set(pl.layouts[i], layoutBatchStride, uint64(l.batchStride))
	}
	pl.err = pr.device.Within(func() error { return pl.choose(&pr) })
	return pl
}

var errNoAlgorithm = errors.New("it has no algorithm for this product")

// choose asks the library for its best algorithm. The device's context is current, and the cache locked.
func (pl *plan) choose(pr *problem) (err error) {
	preference := preferenceClass.describe([4]uintptr{})
	defer runtime.KeepAlive(preference)
	set[uint64](preference, preferenceWorkspace, maxWorkspace)
	set[uint32](preference, preferenceReductions, reduceInComputeType)
	for i, operand := range []int{0, 1, 2, 2} {
		set(preference, preferenceAlignmentA+uintptr(i), uint32(pr.alignments[operand]))
	}
	a, b, d := pl.layouts[0], pl.layouts[1], pl.layouts[2]
	pl.handle, err = handleFor(pr.device)
	if err = errors.Join(err, preference.err, pl.operation.err, a.err, b.err, d.err); err != nil {
		return err
	}
	var found int32
	err = failure(&getHeuristic, getHeuristic.Call(pl.handle, pl.operation.handle, a.handle, b.handle, d.handle, d.handle,
		preference.handle, 1, uintptr(unsafe.Pointer(&pl.heuristic)), uintptr(unsafe.Pointer(&found))))
	if err == nil && (found == 0 || pl.heuristic.status != 0) {
		return errNoAlgorithm
	}
	return err
}

// handleFor keeps one handle for each device. Both last as long as the process, since a CUDA device is never closed.
func handleFor(d *cuda.Device) (uintptr, error) {
	handle, ok := cache.handles[d]
	if ok {
		return handle, nil
	}
	if err := failure(&create, create.Call(uintptr(unsafe.Pointer(&handle)))); err != nil {
		return 0, err
	}
	if cache.handles == nil {
		cache.handles = map[*cuda.Device]uintptr{}
	}
	cache.handles[d] = handle
	return handle, nil
}

// addresses are the device pointers of one run.
type addresses struct {
	a, b, d, bias, workspace uintptr
}

// run queues the product on a CUstream of the current context.
func (pl *plan) run(stream uintptr, at addresses) error {
	pl.mutex.Lock()
	defer pl.mutex.Unlock()
	if at.bias != 0 {
		if set(pl.operation, operationBias, uint64(at.bias)); pl.operation.err != nil {
			return pl.operation.err
		}
	}
	a, b, d := pl.layouts[0].handle, pl.layouts[1].handle, pl.layouts[2].handle
	return failure(&matmul, matmul.Call(pl.handle, pl.operation.handle,
		uintptr(unsafe.Pointer(&pl.alpha)), at.a, a, at.b, b, uintptr(unsafe.Pointer(&pl.beta)), at.d, d, at.d, d,
		uintptr(unsafe.Pointer(&pl.heuristic.algorithm)), at.workspace, uintptr(pl.heuristic.workspace), stream))
}
