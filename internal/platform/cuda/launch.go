package cuda

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
)

// A function is a kernel, and how its groups are launched.
type function struct {
	*entry
	cluster int // the groups in a cluster, or 0
}

// An entry is a CUfunction.
type entry struct {
	device       *Device
	handle       uintptr
	name         string
	maxGroupSize int32
	parameters   []int // their sizes
	checked      bool  // whether parameters is known

	waits     bool             // it is written for dependent launch, and is its own variant
	dependent func() *function // its variant for dependent launch, or nil

	raising     sync.Mutex
	sharedLimit atomic.Int64 // the dynamic shared memory that the driver has agreed to
}

func (f *function) MaxGroupSize() int { return int(f.maxGroupSize) }

// A frame holds what the driver reads during a call, on the heap, so that the call allocates nothing.
type frame struct {
	contextGuard
	args     [11]uintptr
	pointers []unsafe.Pointer // to each of a kernel's arguments
	config   launchConfig
}

var frames = sync.Pool{New: func() any { return new(frame) }}

func (s *stream) Launch(fn driver.Function, grid driver.Grid, args []driver.Arg) error {
	fr := frames.Get().(*frame)
	defer frames.Put(fr)
	f, err := fr.setLaunch(s.device, fn, &grid, args)
	if err != nil {
		return err
	}
	fr.args[8] = s.handle
	if err := s.submit(fr, f); err != nil {
		return fmt.Errorf("launching %s on %v: %w", f.name, grid, err)
	}
	return nil
}

// setLaunch checks a launch, and writes all of cuLaunchKernel's arguments but the stream.
func (fr *frame) setLaunch(d *Device, fn driver.Function, grid *driver.Grid, args []driver.Arg) (*function, error) {
	f, ok := fn.(*function)
	if !ok || f.device != d {
		return nil, errs.Argumentf("cuda: the function was not loaded on this device")
	}
	if int64(grid.SharedMemory) > f.sharedLimit.Load() {
		if err := f.allowShared(grid.SharedMemory); err != nil {
			return nil, err
		}
	}
	if err := fr.setArgs(f, args); err != nil {
		return nil, err
	}
	fr.args = [...]uintptr{0: f.handle, 9: uintptr(unsafe.Pointer(unsafe.SliceData(fr.pointers))), 10: 0}
	if !setGrid((*[7]uintptr)(fr.args[1:]), grid, f.MaxGroupSize()) {
		return nil, errs.Argumentf("cuda: %s cannot run on %v: counts must fit 31 bits, and its groups hold at most %d threads",
			f.name, *grid, f.maxGroupSize)
	}
	return f, nil
}

// submit calls cuLaunchKernel. Recent drivers take the context from the stream, which saves asking
// for the thread's. The others refuse the launch, and are given the context from then on.
func (s *stream) submit(fr *frame, f *function) error {
	d, launch, args := s.device, &cuLaunchKernel, fr.args[:]
	if f.cluster > 1 || f.waits {
		launch, args = &cuLaunchKernelEx, fr.extend(f)
	}
	if s.handle > streamPerThread && !d.launchNeedsContext.Load() && d.fatal.Load() == nil {
		switch result(launch.Call(args...)) {
		case 0:
			return nil
		case invalidContext, invalidHandle, contextIsDestroyed:
			d.launchNeedsContext.Store(true)
		}
	}
	if err := fr.enter(d); err != nil {
		return err
	}
	return fr.leave(d, call(launch, args...))
}

// setGrid writes a grid in the order of cuLaunchKernel's arguments, and reports whether it is valid.
func setGrid(args *[7]uintptr, grid *driver.Grid, maxGroupSize int) bool {
	threads := 1
	for axis := range 3 {
		groups, size := cmp.Or(grid.Groups[axis], 1), cmp.Or(grid.GroupSize[axis], 1)
		if uint(groups) > math.MaxInt32 || uint(size) > uint(maxGroupSize) {
			return false
		}
		args[axis], args[3+axis] = uintptr(groups), uintptr(size)
		threads *= size
	}
	args[6] = uintptr(grid.SharedMemory)
	return threads <= maxGroupSize && grid.SharedMemory >= 0
}

var nullPointer uint64

// setArgs points at each argument where it lies. The driver copies them before the launch returns.
func (fr *frame) setArgs(f *function, args []driver.Arg) error {
	if f.checked && len(args) != len(f.parameters) {
		return errs.Argumentf("cuda: %s takes %d arguments, got %d", f.name, len(f.parameters), len(args))
	}
	if len(args) > len(fr.pointers) {
		fr.pointers = make([]unsafe.Pointer, len(args))
	}
	pointers := fr.pointers[:len(args)]
	for i := range args {
		size, place := int(unsafe.Sizeof(nullPointer)), unsafe.Pointer(&nullPointer)
		if value := args[i].Value; value != nil {
			size, place = len(value), unsafe.Pointer(unsafe.SliceData(value))
		} else if m, ok := args[i].Memory.(*Memory); ok && m.device.context == f.device.context {
			place = unsafe.Pointer(&m.pointer)
		} else if args[i].Memory != nil {
			return errs.Argumentf("argument %d of %s: the memory belongs to another device", i, f.name)
		}
		if i < len(f.parameters) && size != f.parameters[i] {
			return errs.Argumentf("argument %d of %s: got %d bytes, want %d", i, f.name, size, f.parameters[i])
		}
		pointers[i] = place
	}
	return nil
}

// allowShared opts the function in to more dynamic shared memory. The limit only grows,
// because other goroutines may be about to launch with the old one.
func (f *function) allowShared(size int) error {
	f.raising.Lock()
	defer f.raising.Unlock()
	if int64(size) <= f.sharedLimit.Load() {
		return nil
	}
	if size > f.device.info.SharedMemory {
		return errs.Argumentf("cuda: %s asks for %d bytes of shared memory, and the device has %d",
			f.name, size, f.device.info.SharedMemory)
	}
	if err := f.device.call(&cuFuncSetAttribute, f.handle, functionMaxDynamicShared, uintptr(size)); err != nil {
		return fmt.Errorf("giving %s %d bytes of shared memory: %w", f.name, size, err)
	}
	f.sharedLimit.Store(int64(size))
	return nil
}
