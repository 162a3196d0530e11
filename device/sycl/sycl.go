// Package sycl adds the devices of oneAPI's SYCL runtime as "sycl:0", "sycl:1" and so on, and shares them with other SYCL code.
// Most programs import ops/sycl instead, which adds the kernels too.
//
// It needs no cgo: only the runtime and its C interface, libDPCTLSyclInterface, which pip's dpctl installs.
// They are loaded when a device is first listed or opened. Without them, those calls say why.
//
// A device works in its platform's default context, so queues and pointers pass freely to and from code that does too.
// A queue is given as a uintptr that holds a DPCTLSyclQueueRef, which is a pointer to a sycl::queue.
// Passing one that is not valid can crash the runtime, as it would from C.
package sycl

import (
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/platform/interop"
	sycldriver "github.com/tenon/tenon/internal/platform/sycl"
)

const platform interop.Platform[*sycldriver.Device] = "sycl"

func init() { device.Register(string(platform), sycldriver.Platform{}) }

// Adopt returns a Device over the device and context of a caller's queue. Close it when it is done with.
// Its default stream is the queue, adopted as by [AdoptQueue].
func Adopt(queue uintptr) (*device.Device, error) {
	native, err := sycldriver.Adopt(queue)
	if err != nil {
		return nil, err
	}
	return device.Adopt(string(platform), native)
}

// AdoptQueue returns a Stream that queues its work on an in-order queue of d's device and context.
// It keeps a reference, so the caller may delete its own. Its events can be timed only if the queue has profiling enabled.
// On an adopted queue, Callback waits for earlier work and then runs its function before returning.
func AdoptQueue(d *device.Device, queue uintptr) (*device.Stream, error) {
	return platform.AdoptStream(d, func(native *sycldriver.Device) (driver.Stream, error) { return native.AdoptQueue(queue) })
}

// WrapMemory returns size bytes of device, shared or host USM of d's context as a Buffer, for tensor.FromBuffer. Nothing is copied.
// The caller keeps the memory, and may free it after releasing every tensor over it: the last Release waits for queued work.
func WrapMemory(d *device.Device, pointer uintptr, size int) (*device.Buffer, error) {
	return platform.WrapMemory(d, func(native *sycldriver.Device) (driver.Memory, int, error) {
		m, err := native.Wrap(pointer, size)
		return m, size, err
	})
}

// Queue returns s's queue, which is valid until s is closed, and from which its device and context can be had.
// Work that the caller now queues there follows all the work queued on s so far.
// To that end Queue waits for s's callbacks, so call it again after queueing one on any stream.
func Queue(s *device.Stream) (uintptr, error) { return platform.StreamHandle(s) }

// Pointer returns the USM pointer at which b starts. Tensor.Storage gives a tensor's Buffer and its place in it.
func Pointer(b *device.Buffer) (uintptr, error) {
	return interop.WithDevice(platform, b.Device(), func(*sycldriver.Device) (uintptr, error) {
		return b.Driver().(*sycldriver.Memory).Pointer(), nil
	})
}
