package machine

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
)

// A Buffer is reference-counted memory on one device. After its last Release it may serve a new allocation.
type Buffer struct {
	_ [0]func() // not comparable, so that the public type may gain any field

	device  *Device
	host    unsafe.Pointer // nil on a device
	size    int
	history atomic.Pointer[history] // nil on the host until queued work uses b
	block   *block                  // nil for memory that the pool does not track
	small   *sync.Pool              // where a small host buffer is recycled
	mapping *Mapping                // nil for memory in Go's heap
	refs    atomic.Int64            // views need no Release, so those of a long-lived tensor can outnumber 32 bits
	exposed atomic.Bool             // a user may hold the memory's address; on the host it is then never recycled
	wrapped bool                    // the memory came from a user
	frozen  atomic.Int32            // the plans that it is a constant of
	zeroed  bool
}

// WrapHost returns a buffer, with one reference, over a user's memory.
func WrapHost(data unsafe.Pointer, size int) *Buffer {
	b := &Buffer{device: host, host: data, size: size, wrapped: true}
	b.refs.Store(1)
	return b
}

// Mapped reports whether b is part of a [Mapping].
func (b *Buffer) Mapped() bool { return b.mapping != nil }

// WrapMemory returns a buffer over foreign device memory. It has no reference until Claim.
func (d *Device) WrapMemory(memory driver.Memory, size int) (*Buffer, error) {
	if d.IsHost() || memory == nil || size <= 0 {
		return nil, errs.Argumentf("device: cannot wrap %d bytes of %v on %s", size, memory, d)
	}
	b, err := d.pool.track(&block{memory: memory, size: size, foreign: true}, 0, nil)
	if err == nil {
		b.size, b.wrapped = size, true
		b.refs.Store(unclaimed)
	}
	return b, err
}

const unclaimed = -1 << 30

// Claim adds a reference to a buffer that a user holds. It reports false if the buffer has been freed.
func (b *Buffer) Claim() bool {
	for {
		refs := b.refs.Load()
		if refs == 0 {
			return false
		}
		if b.refs.CompareAndSwap(refs, max(refs, 0)+1) {
			return true
		}
	}
}

// Device returns the device that holds b.
func (b *Buffer) Device() *Device { return b.device }

// Size returns the bytes that were asked for.
func (b *Buffer) Size() int { return b.size }

// Host returns the address of a host buffer, and nil for others.
func (b *Buffer) Host() unsafe.Pointer { return b.host }

// Memory returns the driver's allocation, and nil on the host.
func (b *Buffer) Memory() driver.Memory {
	if b.block == nil {
		return nil
	}
	return b.block.memory
}

// Zeroed reports whether b was all zeros when it was allocated.
func (b *Buffer) Zeroed() bool { return b.zeroed }

// Queued reports whether queued work may have used b's memory. Small calls need it to be inlined.
func (b *Buffer) Queued() bool {
	return b.history.Load() != nil || b.device.aliases.active.Load() && b.mayAlias()
}

// MaybeQueued is a quicker [Buffer.Queued] for a host buffer, which may be true when that is not.
func (b *Buffer) MaybeQueued() bool { return b.history.Load() != nil || b.device.aliases.active.Load() }

// Address says where b starts. Two addresses on one device compare if their spaces are equal.
func (b *Buffer) Address() (space, address uint64) {
	if b.block == nil || b.host != nil {
		return 0, uint64(uintptr(b.host))
	}
	return b.block.space, b.block.address
}

// Expose waits for the queued work on a host buffer, and notes that a user may keep its memory from now on.
// The memory is then never recycled or unmapped.
func (b *Buffer) Expose() error {
	if err := host.stream.Before(b, Write); err != nil {
		return err
	}
	if !b.exposed.Swap(true) && b.mapping != nil {
		b.mapping.keepForever()
	}
	return nil
}

// Retain adds a reference.
func (b *Buffer) Retain() { b.refs.Add(1) }

// Release drops a reference. Work that is queued on a device keeps the memory in order without one.
func (b *Buffer) Release() {
	if b.refs.Add(-1) != 0 {
		return
	}
	switch {
	case b.block != nil:
		b.device.pool.put(b)
	case b.small != nil && !b.exposed.Load():
		b.reset()
		b.small.Put(b)
	case b.mapping != nil:
		_ = b.mapping.Release() // Release reports nothing
	}
}

// reset readies a host buffer for reuse. Queued host work holds references, so none is left.
func (b *Buffer) reset() {
	if b.history.Load() != nil {
		b.history.Store(nil)
	}
}
