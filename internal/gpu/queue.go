package gpu

import (
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/machine"
)

// A Queue launches a library's kernels on one stream.
// The streams of package gpustream embed it.
type Queue struct {
	library  *Library
	launcher driver.Launcher
}

// NewQueue returns a queue for a stream of l's device.
func (l *Library) NewQueue(stream driver.Launcher) *Queue {
	return &Queue{library: l, launcher: stream}
}

// QueueOf returns the queue that stream embeds, or nil.
func QueueOf(stream driver.Stream) *Queue {
	if s, ok := stream.(interface{ queue() *Queue }); ok {
		return s.queue()
	}
	return nil
}

func (q *Queue) queue() *Queue { return q }

// DeviceInfo describes the device. The result must not be changed.
func (q *Queue) DeviceInfo() *driver.Info { return &q.library.info }

// IsCUDA reports whether the device runs PTX, and not OpenCL C.
func (q *Queue) IsCUDA() bool { return q.library.ptx != nil }

// Has reports whether k, which may be nil, exists for this device's platform.
func (q *Queue) Has(k *Kernel) bool {
	return k != nil && (!k.Module.OpenCLOnly || q.library.ptx == nil)
}

// Function returns k on this device, and loads its module if this is the first use.
func (q *Queue) Function(k *Kernel) (*Function, error) { return q.library.function(k) }

// Launch queues groups groups of f. Its arguments are a pointer to each memory, null for nil,
// and then *params. P holds no pointer, and is laid out like the kernel's struct: 64-bit fields first.
func Launch[P any](q *Queue, f *Function, groups int, params *P, memory ...driver.Memory) error {
	return LaunchShared(q, f, groups, 0, params, memory...)
}

// LaunchShared is [Launch] for a CUDA kernel whose groups each take some bytes of dynamic shared memory.
func LaunchShared[P any](q *Queue, f *Function, groups, shared int, params *P, memory ...driver.Memory) error {
	return q.launch(f, groups, shared, nil, bytesOf(params), memory)
}

func bytesOf[P any](params *P) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(params)), unsafe.Sizeof(*params))
}

// LaunchBytes is [Launch] for a struct that is laid out at run time.
func LaunchBytes(q *Queue, f *Function, groups int, params []byte, memory []driver.Memory) error {
	return q.launch(f, groups, 0, nil, params, memory)
}

func (q *Queue) launch(f *Function, groups, shared int, maps, params []byte, memory []driver.Memory) (err error) {
	native := f.native
	if f.optimised != nil && groups >= minOptimisedItems/f.GroupSize {
		if native, err = f.optimised(); err != nil {
			return err
		}
	}
	args := machine.NewArgs()
	for _, m := range memory {
		args.Pointer(m)
	}
	if maps != nil {
		args.Value(maps)
	}
	args.Value(params)
	err = q.launcher.Launch(native, driver.Grid{Groups: [3]int{groups}, GroupSize: [3]int{f.GroupSize}, SharedMemory: shared}, args.List())
	args.Free()
	return err
}
