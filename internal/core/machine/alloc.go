package machine

import (
	"math/bits"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/hostmem"
)

const (
	// Small host buffers skip the pool's lock and its accounts, so that busy goroutines share nothing,
	// and each gets back memory that is in its own core's cache. Fewer are small once the user has set a limit.
	smallHostLimit, smallWhenLimited = 768 << 10, 128 << 10

	minBlock       = 64 // also what aligns host buffers to a cache line
	hugePageLimit  = 4 << 20
	classesPerStep = 4 // size classes for each doubling

	// MaxBytes is the size of the largest buffer.
	MaxBytes = hostmem.MaxBytes
)

var smallHostPools [classesPerStep * 13]sync.Pool

// sizeClass rounds a size up by less than a quarter, and numbers the results densely.
func sizeClass(size int) (class, rounded int) {
	units := uint(size-1) / minBlock
	shift := max(bits.Len(units)-3, 0)
	return shift*classesPerStep + int(units>>shift), int(units>>shift+1) << shift * minBlock
}

// Alloc returns a buffer of any content, with one reference, for use on s. The size is at least 1.
func (s *Stream) Alloc(size int) (*Buffer, error) {
	if size > MaxBytes {
		return nil, errs.Newf(errs.ErrOutOfMemory, "%s: out of memory: %d bytes is more than a buffer can hold", s.device, size)
	}
	var b *Buffer
	var err error
	if s.device.IsHost() && (size <= smallWhenLimited || size <= smallHostLimit && !s.device.pool.limited.Load()) {
		b, err = allocSmallHost(size)
	} else {
		b, err = s.device.pool.get(s, size)
	}
	if err != nil {
		return nil, err
	}
	b.size = size
	b.refs.Store(1)
	return b, nil
}

func allocSmallHost(size int) (*Buffer, error) {
	class, rounded := sizeClass(size)
	recycled := &smallHostPools[class]
	if b, ok := recycled.Get().(*Buffer); ok {
		b.zeroed = false
		return b, nil
	}
	memory, err := makeHostMemory(rounded)
	if err != nil {
		return nil, err
	}
	return &Buffer{device: host, host: memory, small: recycled, zeroed: true}, nil
}

func makeHostMemory(size int) (unsafe.Pointer, error) {
	data, err := hostmem.Make[byte](size)
	if err != nil {
		return nil, err
	}
	if size >= hugePageLimit {
		hostmem.AdviseHugePages(data)
	}
	return unsafe.Pointer(&data[0]), nil
}

func init() {
	hostmem.DropCaches = func() {
		_ = host.pool.trim() // the host's memory needs no freeing, which alone can fail
		runtime.GC()         // a sync.Pool keeps the small buffers through one collection
	}
}
