package device

import "github.com/tenon/tenon/internal/core/machine"

// Stats are a device's accounts. Sizes are in bytes, as the pool rounds them (up, by less than a quarter, or to a cached block of up to twice the size).
// On the host they leave out memory that came from the user, and buffers of 768 KiB or less; while a limit is set, only those of 128 KiB or less.
type Stats struct {
	InUse  int64 // held by tensors, including dropped ones that the collector has yet to find
	Peak   int64 // the most that InUse has been
	Cached int64 // released, and kept for reuse
	Limit  int64 // the bound on InUse + Cached; 0 if there is none

	Allocations int64 // requests that went to the driver
	Reuses      int64 // requests served from the cache

	Uploaded   int64 // copied from the host, for any reason
	Downloaded int64 // copied to the host
}

// Stats returns d's accounts.
func (d *Device) Stats() Stats {
	if d.isNil() {
		return Stats{}
	}
	return Stats(d.inner().Stats())
}

// SetMemoryLimit bounds the memory that Tenon holds on d, as [Stats] counts it.
// An allocation that cannot fit fails with [ErrOutOfMemory]. A limit of 0 restores the default, the device's size.
func (d *Device) SetMemoryLimit(bytes int64) error {
	if d.isNil() {
		return errNilDevice
	}
	return d.inner().SetMemoryLimit(bytes)
}

// Trim gives d's cached memory back to the system, waiting for any queued work that still uses it.
func (d *Device) Trim() error {
	if d.isNil() {
		return errNilDevice
	}
	return d.inner().Trim()
}

// Pinned is host memory that a device reaches directly. Transfers of tensors made over it skip the
// copy into staging memory. After Close it is ordinary Go memory, so tensors and slices over it stay valid.
type Pinned machine.Pinned

func (p *Pinned) isNil() bool { return p == nil || (*machine.Pinned)(p).Device() == nil }

// AllocPinned returns size bytes of pinned memory. If d cannot pin Go's memory, it is ordinary memory.
func (d *Device) AllocPinned(size int) (*Pinned, error) {
	if d.isNil() {
		return nil, errNilDevice
	}
	p, err := d.inner().AllocPinned(size)
	return (*Pinned)(p), err
}

// Bytes returns the memory, or nil after Close.
func (p *Pinned) Bytes() []byte {
	if p.isNil() {
		return nil
	}
	return (*machine.Pinned)(p).Bytes()
}

// Close unpins the memory, and leaves it to the garbage collector. Closing it again does nothing.
func (p *Pinned) Close() error {
	if p.isNil() {
		return nil
	}
	return (*machine.Pinned)(p).Close()
}
