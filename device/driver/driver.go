// Package driver defines what a platform implements to give Tenon a new kind of device.
// Programs that only use devices import package device instead.
//
// A platform needs [Platform], [Device], [Memory], [Stream] and [Event]. The other interfaces are
// optional: Tenon does the same job more slowly without them. Pooling memory, ordering work between
// streams and checking bounds are done above the driver, which sees only valid, non-empty requests.
//
// Every method may be called from any goroutine, and from several at once.
// No method may keep a slice or pointer that it was passed, unless its comment says so.
package driver

import (
	"time"

	"github.com/tenon/tenon/internal/core/errs"
)

// ErrOutOfMemory is what the error of [Device.Alloc] must match when the device is full.
// Tenon then frees what it can and tries again.
var ErrOutOfMemory = errs.ErrOutOfMemory

// A Platform finds and opens the devices of one API, such as CUDA.
type Platform interface {
	// Count returns the number of devices, or why there can be none.
	// Registering a platform must cost nothing, so libraries load here at the earliest.
	Count() (int, error)

	// Describe returns facts about a device without opening it.
	Describe(index int) (Info, error)

	// Open opens a device. Once it has succeeded, it is not called again for that index.
	Open(index int) (Device, error)
}

// A Kind is a class of hardware.
type Kind string

// The kinds of device.
const (
	CPU         Kind = "cpu"
	GPU         Kind = "gpu"
	Accelerator Kind = "accelerator"
)

// Info describes a device. A number that is unknown or does not apply is 0.
type Info struct {
	Model  string // as the vendor names it
	Driver string // the driver's name and version
	Kind   Kind

	// Features are the lower-case names that kernels can require, such as "fp64" or "sm_80".
	Features []string

	Memory        int64 // bytes in all
	MaxAllocation int64 // bytes in one allocation
	ComputeUnits  int   // cores or multiprocessors
	MaxGroupSize  int   // work-items in one group
	SharedMemory  int   // bytes of shared (local) memory for one group

	UnitItems        int // work-items that one compute unit holds at once
	UnitSharedMemory int // bytes of shared memory for all the groups on one compute unit

	// Watchdog says that the system ends a launch which runs for seconds, as it does on a GPU that drives a display.
	Watchdog bool
}

// A Device is an open device.
type Device interface {
	Info() Info

	// Alloc returns size bytes of any content, aligned for every dtype.
	Alloc(size int) (Memory, error)

	// NewStream returns a new stream. The first becomes the device's default stream.
	NewStream() (Stream, error)

	// Close frees the device, after its streams have been closed.
	Close() error
}

// Memory is one allocation on a device.
type Memory interface {
	// Free is called once, when no queued work uses the memory.
	Free() error
}

// A Stream runs work in the order in which it was queued. Offsets and sizes are in bytes.
type Stream interface {
	// Upload queues a copy from the host. It has finished with src when it returns.
	Upload(dst Memory, offset int, src []byte) error

	// Download copies to the host after the work queued so far, and waits until dst is filled.
	Download(dst []byte, src Memory, offset int) error

	// Copy queues a copy between ranges of this device's memory that do not overlap.
	Copy(dst Memory, dstOffset int, src Memory, srcOffset, size int) error

	// Record returns an event that happens when the work queued so far has finished.
	Record() (Event, error)

	// Wait holds back work queued from now on until e, an event of this device, has happened.
	// The event may be freed as soon as Wait returns.
	Wait(e Event) error

	// Sync waits until the work queued so far has finished.
	Sync() error

	// Close frees the stream, after a Sync. Its events stay valid.
	Close() error
}

// An Event is a point in a stream's work.
type Event interface {
	// Done reports whether the event has happened, without waiting.
	Done() (bool, error)

	// Sync waits until the event has happened.
	Sync() error

	// Since returns the device's time from start to this event. Both have happened.
	Since(start Event) (time.Duration, error)

	// Free is called once, whether or not the event has happened.
	Free() error
}
