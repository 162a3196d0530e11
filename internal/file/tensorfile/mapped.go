package tensorfile

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// Mapped is the tensors' data of one file. It is safe for use by many goroutines.
type Mapped struct {
	mu      sync.Mutex
	data    []byte
	mapping *machine.Mapping          // nil if the file was read
	buffers map[int64]*machine.Buffer // of the tensors asked for so far, by offset; nil once closed
}

// ErrClosed is the error for asking a closed file for a tensor.
var ErrClosed = errs.Newf(errs.ErrReleased, "the file is closed")

// Map maps the next size bytes, copy-on-write. Where they cannot be mapped, it reads them.
func (s *Source) Map(size int64) (*Mapped, error) {
	end := s.offset + size
	if end != int64(int(end)) {
		return nil, Fits(end)
	}
	m := &Mapped{buffers: map[int64]*machine.Buffer{}}
	if s.file != nil && end <= s.size {
		if whole, unmap, err := mapFile(s.file, int(end)); err == nil {
			m.data, m.mapping = whole[s.offset:], machine.NewMapping(unmap)
			return m, nil
		}
	}
	t, err := s.Tensor(tensor.U8, int(size))
	if err != nil {
		return nil, err
	}
	defer t.Release() // the data stays valid
	m.data, err = tensor.Data[byte](t)
	return m, err
}

// Tensor returns a new handle on the dense tensor at an offset, which the header has shown to lie inside m
// and to overlap no other. It copies only one that is not aligned for its dtype, and only once.
func (m *Mapped) Tensor(offset int64, dt tensor.DType, shape []int) (*tensor.Tensor, error) {
	v := view.View{Device: machine.Host(), DType: uint8(dt), Width: dt.Size()}
	if err := v.SetDense(shape); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.buffers == nil {
		return nil, ErrClosed
	}
	if v.Len > 0 {
		if m.buffers[offset] == nil {
			b, err := m.wrap(m.data[offset:][:v.Size()], &v)
			if err != nil {
				return nil, err
			}
			m.buffers[offset] = b
		}
		v.Attach(m.buffers[offset])
		v.Buffer.Retain()
	}
	return (*tensor.Tensor)(view.NewHandle(&v)), nil
}

func (m *Mapped) wrap(data []byte, v *view.View) (*machine.Buffer, error) {
	alignment := v.Width
	if v.Blocked() {
		alignment = v.Words().Width
	}
	if uintptr(unsafe.Pointer(&data[0]))%uintptr(alignment) != 0 {
		aligned, err := machine.Host().Stream().Alloc(len(data))
		if err == nil {
			copy(unsafe.Slice((*byte)(aligned.Host()), len(data)), data)
		}
		return aligned, err
	}
	if tensor.DType(v.DType) == tensor.Bool {
		NormalizeBools(data)
	}
	return m.mapping.Wrap(data), nil
}

// Close gives up some files' share of their memory. Their tensors stay valid. Closing again does nothing.
func Close(format, path string, files []*Mapped) (err error) {
	for _, m := range files {
		err = errors.Join(err, m.close())
	}
	if err != nil {
		return fmt.Errorf("%s: closing %s: %w", format, path, err)
	}
	return nil
}

func (m *Mapped) close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range m.buffers {
		b.Release()
	}
	mapping := m.mapping
	m.buffers, m.data, m.mapping = nil, nil, nil
	return mapping.Release()
}
