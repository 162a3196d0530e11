package machine

import (
	"unsafe"

	"github.com/tenon/tenon/device/driver"
)

// NewPlaceholder returns a buffer that has an address of its own but no memory, for recording a plan. It is never released.
func NewPlaceholder(d *Device, size int, owner any) *Buffer {
	blk := &block{size: size, placeholderOf: owner}
	blk.space = 1<<63 | uint64(uintptr(unsafe.Pointer(blk)))
	return &Buffer{device: d, size: size, block: blk}
}

// Owner returns the owner of a placeholder, and nil for any other buffer.
func (b *Buffer) Owner() any {
	if b.block == nil {
		return nil
	}
	return b.block.placeholderOf
}

// BackedBy returns a placeholder like b that gives kernels the driver's memory of another buffer, if there is one.
// It serves to record launches that never run.
func (b *Buffer) BackedBy(other *Buffer) *Buffer {
	backed := NewPlaceholder(b.device, b.size, b.Owner())
	if other != nil {
		backed.block.memory = other.Memory()
	}
	return backed
}

// Freeze makes b a constant of one more plan. Ops refuse to write to it until each has called Unfreeze.
func (b *Buffer) Freeze() { b.frozen.Add(1) }

// Unfreeze undoes Freeze.
func (b *Buffer) Unfreeze() { b.frozen.Add(-1) }

// Frozen reports whether b is a constant of a plan.
func (b *Buffer) Frozen() bool { return b.frozen.Load() > 0 }

// Redirect returns a stream of s's device whose kernels give their work to another driver's stream. It orders nothing.
func (s *Stream) Redirect(to driver.Stream) *Stream {
	return &Stream{device: s.device, work: to, driver: to}
}
