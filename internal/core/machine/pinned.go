package machine

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/numeric"
)

// Pinned is Go memory that is page-locked until Close. Only the collector frees it, so no slice of it can dangle.
type Pinned struct {
	device     *Device
	data       atomic.Pointer[[]byte] // nil after Close
	start, end uintptr
	unregister func() error // nil for ordinary memory
	inUse      sync.RWMutex // shared by the transfers under way
}

// AllocPinned returns host memory that d copies to and from with no staging.
// Where the driver cannot page-lock it, it is ordinary memory.
func (d *Device) AllocPinned(size int) (*Pinned, error) {
	if size <= 0 || size > MaxBytes {
		return nil, errs.Argumentf("%s: cannot pin %d bytes", d, size)
	}
	// A driver locks whole pages, which must not be shared with another allocation.
	page := os.Getpagesize()
	locked := numeric.RoundUp(size, page)
	memory, err := makeHostMemory(locked + page)
	if err != nil {
		return nil, d.wrap("allocate pinned memory", err)
	}
	pages := unsafe.Slice((*byte)(unsafe.Add(memory, -uintptr(memory)%uintptr(page))), locked)
	p := &Pinned{device: d, start: addressOf(pages), end: addressOf(pages) + uintptr(size)}
	p.data.Store(new(pages[:size:size]))
	err = d.whileOpen("pin memory", func() (err error) {
		registerer, ok := d.driver.(driver.HostRegisterer)
		if !ok {
			return nil
		}
		if p.unregister, err = registerer.RegisterHost(pages); err != nil {
			return err
		}
		st := &d.staging
		st.mu.Lock()
		defer st.mu.Unlock()
		i, _ := st.search(p.start)
		st.users = slices.Insert(st.users, i, p)
		return nil
	})
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	return p, nil
}

func addressOf(data []byte) uintptr { return uintptr(unsafe.Pointer(&data[0])) }

// search needs st.mu. It finds the first pinned memory that starts at or after an address.
func (st *staging) search(address uintptr) (int, bool) {
	return slices.BinarySearchFunc(st.users, address, func(p *Pinned, address uintptr) int { return cmp.Compare(p.start, address) })
}

// holdPinned returns the pinned memory that data lies in, or nil. It stays pinned until the caller unlocks its inUse.
func (st *staging) holdPinned(data []byte) *Pinned {
	st.mu.RLock()
	defer st.mu.RUnlock()
	i, _ := st.search(addressOf(data) + 1)
	if i == 0 || addressOf(data)+uintptr(len(data)) > st.users[i-1].end {
		return nil
	}
	st.users[i-1].inUse.RLock()
	return st.users[i-1]
}

// Device returns the device that p was allocated for.
func (p *Pinned) Device() *Device { return p.device }

// Bytes returns the memory, or nil after Close.
func (p *Pinned) Bytes() []byte {
	if data := p.data.Load(); data != nil {
		return *data
	}
	return nil
}

// Close unpins the memory. Closing it again does nothing.
func (p *Pinned) Close() error {
	st := &p.device.staging
	st.mu.Lock()
	i, found := st.search(p.start)
	if found = found && st.users[i] == p; found {
		st.users = slices.Delete(st.users, i, i+1)
	}
	st.mu.Unlock()
	if !found {
		p.data.Store(nil)
		return nil
	}
	return p.device.whileOpen("unpin memory", p.unpin)
}

func (p *Pinned) unpin() error {
	p.inUse.Lock()
	defer p.inUse.Unlock()
	defer p.data.Store(nil)
	return p.unregister()
}
