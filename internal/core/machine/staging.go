package machine

import (
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/hostmem"
)

// staging holds a device's pinned host memory. A transfer through it returns before the device has run it.
type staging struct {
	pinner       driver.Pinner // nil if the driver has none
	small, large slots

	mu    sync.RWMutex
	users []*Pinned
}

// slots are equal pieces of pinned memory, allocated when they are first needed.
type slots struct {
	size, most int

	mu        sync.Mutex
	allocated int
	idle      []*slot // oldest first
}

type slot struct {
	pinned driver.Pinned
	busy   driver.Event // happens when the last copy has finished with the slot
	copy   use          // says the same, but later, for an event that has failed
}

func (st *staging) init(drv driver.Device) {
	st.pinner, _ = drv.(driver.Pinner)
	st.small.size, st.small.most = 64<<10, 64
	st.large.size, st.large.most = 4<<20, 32
}

// take returns a free slot, or nil. It never waits: the stream that it would wait for may be held.
func (sl *slots) take(pinner driver.Pinner) *slot {
	sl.mu.Lock()
	defer sl.mu.Unlock()
	for i, candidate := range sl.idle {
		if candidate.settle() {
			sl.idle = slices.Delete(sl.idle, i, i+1)
			return candidate
		}
	}
	if sl.allocated == sl.most {
		return nil
	}
	pinned, err := allocPinned(pinner, sl.size)
	if err != nil {
		return nil // the copy goes unstaged
	}
	sl.allocated++
	return &slot{pinned: pinned}
}

// settle reports whether the slot is free.
func (s *slot) settle() bool {
	if s.busy != nil {
		if done, err := s.busy.Done(); (err != nil || !done) && !s.copy.finished() {
			return false
		}
		_ = s.busy.Free() // the slot is free either way
		s.busy = nil
	}
	return true
}

func (sl *slots) put(s *slot) {
	sl.mu.Lock()
	defer sl.mu.Unlock()
	sl.idle = append(sl.idle, s)
}

func (sl *slots) trim() (err error) {
	sl.mu.Lock()
	defer sl.mu.Unlock()
	sl.idle = slices.DeleteFunc(sl.idle, func(s *slot) bool {
		if !s.settle() {
			return false
		}
		sl.allocated--
		err = errors.Join(err, s.pinned.Free())
		return true
	})
	return err
}

func (st *staging) trim() error { return errors.Join(st.small.trim(), st.large.trim()) }

func (st *staging) close() error {
	st.mu.Lock()
	users := st.users
	st.users = nil
	for _, p := range users {
		p.data = nil
	}
	st.mu.Unlock()
	err := st.trim()
	for _, p := range users {
		err = errors.Join(err, p.driver.Free())
	}
	return err
}

// counted is pinned memory that counts towards what the process holds.
type counted struct {
	driver.Pinned
	size int
}

func allocPinned(pinner driver.Pinner, size int) (driver.Pinned, error) {
	if err := hostmem.Reserve(size); err != nil {
		return nil, err
	}
	pinned, err := pinner.AllocPinned(size)
	if err != nil {
		hostmem.Unreserve(size)
		return nil, err
	}
	return counted{pinned, size}, nil
}

func (c counted) Free() error {
	hostmem.Unreserve(c.size)
	return c.Pinned.Free()
}

// Pinned is page-locked host memory that a user owns.
type Pinned struct {
	device *Device
	driver driver.Pinned // nil for ordinary memory
	data   []byte
}

// AllocPinned returns host memory that d copies to and from with no staging.
// Where the driver has no such thing, it is ordinary memory.
func (d *Device) AllocPinned(size int) (*Pinned, error) {
	if size <= 0 || size > MaxBytes {
		return nil, errs.Argumentf("%s: cannot pin %d bytes", d, size)
	}
	p, st := &Pinned{device: d}, &d.staging
	if st.pinner == nil {
		memory, err := makeHostMemory(max(size, minBlock))
		if err != nil {
			return nil, d.wrap("allocate pinned memory", err)
		}
		p.data = unsafe.Slice((*byte)(memory), size)
		return p, nil
	}
	err := d.whileOpen("allocate pinned memory", func() (err error) {
		p.driver, err = allocPinned(st.pinner, size)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.data = p.driver.Bytes()[:size:size]
	st.mu.Lock()
	defer st.mu.Unlock()
	st.users = append(st.users, p)
	return p, nil
}

// Device returns the device that p was allocated for.
func (p *Pinned) Device() *Device { return p.device }

// Bytes returns the memory, or nil after Close.
func (p *Pinned) Bytes() []byte {
	p.device.staging.mu.RLock()
	defer p.device.staging.mu.RUnlock()
	return p.data
}

// Close frees the memory. Closing it again does nothing.
func (p *Pinned) Close() error {
	st := &p.device.staging
	st.mu.Lock()
	i := slices.Index(st.users, p)
	if i >= 0 {
		st.users = slices.Delete(st.users, i, i+1)
	}
	p.data = nil
	st.mu.Unlock()
	if i < 0 {
		return nil
	}
	return p.device.whileOpen("free pinned memory", p.driver.Free)
}

// isPinned reports whether data lies in a user's pinned memory.
func (st *staging) isPinned(data []byte) bool {
	st.mu.RLock()
	defer st.mu.RUnlock()
	return slices.ContainsFunc(st.users, func(p *Pinned) bool {
		offset := uintptr(unsafe.Pointer(&data[0])) - uintptr(unsafe.Pointer(&p.data[0]))
		return offset < uintptr(len(p.data)) && int(offset)+len(data) <= len(p.data)
	})
}
