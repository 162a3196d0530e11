package gpu

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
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

// Function returns k on this device, and loads its module if this is the first use.
func (q *Queue) Function(k *Kernel) (*Function, error) { return q.library.function(k) }

// A frame holds a launch's arguments, which would otherwise escape to the heap through the driver.
type frame struct {
	args   []driver.Arg
	params []byte

	argSpace   [8]driver.Arg
	paramSpace [512]byte
}

var frames = sync.Pool{New: func() any {
	fr := new(frame)
	fr.args, fr.params = fr.argSpace[:], fr.paramSpace[:]
	return fr
}}

// Launch queues groups groups of f. Its arguments are a pointer to each memory, null for nil,
// and then *params. P holds no pointer, and is laid out like the kernel's struct: 64-bit fields first.
func Launch[P any](q *Queue, f *Function, groups int, params *P, memory ...driver.Memory) error {
	return LaunchShared(q, f, groups, 0, params, memory...)
}

// LaunchShared is [Launch] for a CUDA kernel whose groups each take some bytes of dynamic shared memory.
func LaunchShared[P any](q *Queue, f *Function, groups, shared int, params *P, memory ...driver.Memory) error {
	return q.launch(f, groups, shared, unsafe.Slice((*byte)(unsafe.Pointer(params)), unsafe.Sizeof(*params)), memory)
}

func (q *Queue) launch(f *Function, groups, shared int, params []byte, memory []driver.Memory) (err error) {
	native := f.native
	if f.optimised != nil && groups >= draftItems/f.GroupSize {
		if native, err = f.optimised(); err != nil {
			return err
		}
	}
	fr := frames.Get().(*frame)
	fr.params = append(fr.params[:0], params...)
	fr.args = slices.Grow(fr.args[:0], len(memory)+1)[:len(memory)+1]
	for i, m := range memory {
		fr.args[i].Memory = m
	}
	fr.args[len(memory)].Value = fr.params
	grid := driver.Grid{Groups: [3]int{groups}, GroupSize: [3]int{f.GroupSize}, SharedMemory: shared}
	err = q.launcher.Launch(native, grid, fr.args)
	clear(fr.args)
	frames.Put(fr)
	return err
}
