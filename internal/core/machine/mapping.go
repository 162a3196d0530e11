package machine

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// A Mapping is host memory outside Go's heap, such as a mapped file. It is unmapped once its maker and all its
// buffers have released it or been collected. So code that reads through a bare pointer must keep the buffer alive.
type Mapping struct {
	unmap   func() error
	cleanup runtime.Cleanup
	refs    atomic.Int64
}

// NewMapping returns a mapping with one reference.
func NewMapping(unmap func() error) *Mapping {
	m := &Mapping{unmap: unmap}
	m.refs.Store(1)
	m.cleanup = runtime.AddCleanup(m, func(unmap func() error) { _ = unmap() }, unmap)
	return m
}

// Wrap is [WrapHost] for a part of m. A nil Mapping stands for Go's heap.
func (m *Mapping) Wrap(data []byte) *Buffer {
	b := WrapHost(unsafe.Pointer(&data[0]), len(data))
	if m != nil {
		m.refs.Add(1)
		b.mapping = m
	}
	return b
}

// Release drops a reference.
func (m *Mapping) Release() error {
	if m == nil || m.refs.Add(-1) != 0 {
		return nil
	}
	m.cleanup.Stop()
	defer runtime.KeepAlive(m) // or the cleanup could be queued before it is stopped
	return m.unmap()
}

// keepForever is for memory of which a user holds a slice. The collector cannot tell when that is dropped.
func (m *Mapping) keepForever() {
	m.cleanup.Stop()
	m.refs.Add(1)
}
