package safetensors

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

// A File is an open safetensors file. It is safe for use by many goroutines.
type File struct {
	path     string
	metadata map[string]string
	entries  map[string]entry
	shards   map[string]*File // of an index: the one that holds each tensor

	mu      sync.Mutex
	data    []byte
	mapping *machine.Mapping           // nil if the file was read
	buffers map[string]*machine.Buffer // of the tensors asked for so far; nil once closed
}

// Open maps a file into memory, copy-on-write: its pages are read when they are first used, other processes share
// them, and writing to a tensor never changes the file. Where it cannot be mapped, Open reads it.
// Given the index of a sharded model, it maps every shard.
//
// The mapping lasts while the File or any of its tensors is in use. Meanwhile nothing may rewrite or shorten
// the file in place, which would change the tensors or crash the program.
// [Save] replaces a file, and so is safe.
func Open(path string) (*File, error) {
	return withHeader(path,
		func(s *tensorfile.Source, h *header) (*File, error) { return open(path, s, h) },
		func(x *index) (*File, error) { return x.open(path) })
}

func newFile(path string, h *header) *File {
	return &File{path: path, metadata: h.metadata, entries: h.byName(), buffers: map[string]*machine.Buffer{}}
}

func open(path string, s *tensorfile.Source, h *header) (f *File, err error) {
	f = newFile(path, h)
	if f.data, f.mapping, err = mapOrRead(s, h.dataSize); err != nil {
		return nil, err
	}
	return f, nil
}

func mapOrRead(s *tensorfile.Source, size int64) (data []byte, mapping *machine.Mapping, err error) {
	if end := s.Offset() + size; end != int64(int(end)) {
		return nil, nil, tensorfile.Fits(end)
	}
	if _, known := s.Left(); known {
		if whole, unmap, err := tensorfile.Map(s.Reader.(*os.File), int(s.Offset()+size)); err == nil {
			return whole[s.Offset():], machine.NewMapping(unmap), nil
		}
	}
	t, err := s.Tensor(tensor.U8, int(size))
	if err != nil {
		return nil, nil, err
	}
	data, err = tensor.Data[byte](t)
	t.Release() // the data stays valid
	return data, nil, err
}

// Names returns the names of the tensors, sorted.
func (f *File) Names() []string {
	if f == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(f.entries))
}

// Metadata returns a copy of the file's metadata, or nil if it has none.
func (f *File) Metadata() map[string]string {
	if f == nil {
		return nil
	}
	return maps.Clone(f.metadata)
}

// Tensor returns a new handle on a dense host tensor in the file's memory. It copies only a tensor that the file
// does not align for its dtype, and only once. Handles of one name share their memory.
func (f *File) Tensor(name string) (*tensor.Tensor, error) {
	if f == nil || f.entries == nil {
		return nil, errs.Argumentf("%s: the file is not from Open", format)
	}
	if shard := f.shards[name]; shard != nil {
		return shard.Tensor(name)
	}
	t, err := f.tensor(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", format, f.path, err)
	}
	return t, nil
}

func (f *File) tensor(name string) (*tensor.Tensor, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	e, found := f.entries[name]
	switch {
	case f.buffers == nil:
		return nil, errs.Newf(errs.ErrReleased, "the file is closed")
	case !found:
		return nil, missing(name, f.entries, f.metadata)
	case e.unsupported != nil:
		return nil, e.unsupported
	case e.begin == e.end:
		return tensor.Zeros(e.dtype, e.shape...)
	}
	if f.buffers[name] == nil {
		b, err := f.wrap(f.data[e.begin:e.end], e.dtype)
		if err != nil {
			return nil, err
		}
		f.buffers[name] = b
	}
	v := view.View{Device: machine.Host(), DType: uint8(e.dtype), Width: e.dtype.Size()}
	_ = v.SetDense(e.shape) // the header's shapes are valid
	v.Attach(f.buffers[name])
	v.Buffer.Retain()
	return (*tensor.Tensor)(view.NewHandle(&v)), nil
}

func (f *File) wrap(data []byte, dt tensor.DType) (*machine.Buffer, error) {
	if uintptr(unsafe.Pointer(&data[0]))%uintptr(dt.Size()) != 0 {
		aligned, err := machine.Host().Stream().Alloc(len(data))
		if err == nil {
			copy(unsafe.Slice((*byte)(aligned.Host()), len(data)), data)
		}
		return aligned, err
	}
	if dt == tensor.Bool {
		tensorfile.NormalizeBools(data)
	}
	return f.mapping.Wrap(data), nil
}

// Close gives up f's share of the memory. Tensors from f stay valid, and the file is unmapped when the last of them
// has been released or collected. After tensor.Data on one of them it is never unmapped. Closing again does nothing.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.buffers == nil {
		return nil
	}
	for _, b := range f.buffers {
		b.Release()
	}
	err := f.mapping.Release()
	if err != nil {
		err = fmt.Errorf("%s: closing %s: %w", format, f.path, err)
	}
	f.buffers, f.data, f.mapping = nil, nil, nil
	for _, shard := range f.shards {
		err = errors.Join(err, shard.Close())
	}
	return err
}
