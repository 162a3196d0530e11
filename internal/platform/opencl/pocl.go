package opencl

import (
	"cmp"
	"crypto/sha256"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
)

// A serializer lets only one launch of a program run at a time, over all queues and contexts.
//
// PoCL's CPU devices need one. They load a kernel again for a grid wider than any before, and when its binary is asked for.
// If the kernel is running just then, PoCL 3.1 releases the wrong copy and aborts the process on an assertion.
// Taking turns costs little, because each launch is spread over all the cores.
type serializer struct {
	sync.Mutex
	last   event   // of the latest launch, or 0
	next   uintptr // where the driver puts the event of a new launch
	device *Device // on which the latest launch was queued
}

// serializers are keyed by source and options, as PoCL's loaded kernels are: all contexts share them.
var serializers sync.Map

func serializerFor(src driver.Source) *serializer {
	s, _ := serializers.LoadOrStore(sha256.Sum256([]byte(src.Options+"\x00"+src.OpenCL)), new(serializer))
	return s.(*serializer)
}

// enqueue calls clEnqueueNDRangeKernel with args, whose last three it sets so that the launch follows the previous one.
func (s *serializer) enqueue(d *Device, args *[9]uintptr) error {
	s.Lock()
	defer s.Unlock()
	if s.device != d { // an event can be waited for only within its context
		s.drain()
	}
	if s.last.handle != 0 {
		args[6], args[7] = 1, uintptr(unsafe.Pointer(&s.last.handle))
	}
	args[8] = uintptr(unsafe.Pointer(&s.next))
	if err := call(&clEnqueueNDRangeKernel, args[:]...); err != nil {
		return err
	}
	previous := s.last.handle
	s.last.handle, s.device = s.next, d
	if args[0] = previous; previous == 0 {
		return nil
	}
	return call(&clReleaseEvent, args[:1]...)
}

// drain waits for the latest launch and forgets it. The caller holds the lock.
func (s *serializer) drain() {
	if s.last.handle != 0 {
		_ = cmp.Or(s.last.Sync(), s.last.release()) // the launch's own queue reports its failure
		s.last, s.device = event{}, nil
	}
}

// pause waits for the program's launches, and holds back new ones until resume is called. A nil serializer does nothing.
func (s *serializer) pause() (resume func()) {
	if s == nil {
		return func() {}
	}
	s.Lock()
	s.drain()
	return s.Unlock
}
