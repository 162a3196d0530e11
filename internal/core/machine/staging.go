package machine

import (
	"errors"
	"slices"
	"sync"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/hostmem"
)

// staging holds a device's pinned host memory. A transfer through it returns before the device has run it.
type staging struct {
	pinner       driver.Pinner // nil if the driver has none
	small, large slots

	mu    sync.RWMutex
	users []*Pinned // those that the driver has page-locked, by address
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
	packed int          // bytes that small uploads on copy's stream have filled; there is no event yet
}

// Uploads of up to maxPacked bytes share a slot.
const maxPacked, packedAlignment = 1 << 10, 16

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
		if candidate.isFree() {
			sl.idle = slices.Delete(sl.idle, i, i+1)
			return candidate
		}
	}
	if sl.allocated == sl.most || hostmem.Check(sl.size) != nil {
		return nil
	}
	pinned, err := pinner.AllocPinned(sl.size)
	if err != nil {
		return nil // the copy goes unstaged
	}
	sl.allocated++
	return &slot{pinned: pinned}
}

// takeShared is take for a slot with room for maxPacked bytes, which earlier uploads on s may still be using.
func (sl *slots) takeShared(pinner driver.Pinner, s *Stream) *slot {
	sl.mu.Lock()
	for i, candidate := range slices.Backward(sl.idle) {
		if candidate.packed > 0 && candidate.copy.stream == s {
			sl.idle = slices.Delete(sl.idle, i, i+1)
			sl.mu.Unlock()
			if candidate.copy.finished() {
				candidate.packed = 0
			}
			return candidate
		}
	}
	sl.mu.Unlock()
	return sl.take(pinner)
}

// isFree reports whether the slot is free.
func (s *slot) isFree() bool {
	if s.packed > 0 && !s.copy.finished() {
		return false
	}
	s.packed = 0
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
		if !s.isFree() {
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
	st.mu.Unlock()
	err := st.trim()
	for _, p := range users {
		err = errors.Join(err, p.unpin())
	}
	return err
}
