package safetensors

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

// A File is an open safetensors file. It is safe for use by many goroutines.
type File struct {
	path     string
	metadata map[string]string
	entries  map[string]entry
	data     map[string]*tensorfile.Mapped // of the file that holds each tensor
	files    []*tensorfile.Mapped          // one, or an index's shards
	closed   atomic.Bool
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
		func(s *tensorfile.Source, h *header) (*File, error) {
			f := newFile(path, h)
			if err := f.add(s, h, f.Names()); err != nil {
				return nil, err
			}
			return f, nil
		},
		func(x *index) (*File, error) { return x.open(path) })
}

func newFile(path string, h *header) *File {
	return &File{path: path, metadata: h.metadata, entries: h.byName(), data: map[string]*tensorfile.Mapped{}}
}

// add maps the file that holds some of f's tensors.
func (f *File) add(s *tensorfile.Source, h *header, names []string) error {
	data, err := s.Map(h.dataSize)
	if err != nil {
		return err
	}
	f.files = append(f.files, data)
	for _, name := range names {
		if f.data[name] = data; f.entries[name].end > h.dataSize { // the shard has changed since the index was read
			return tensorfile.CutShort("it", f.entries[name].end, h.dataSize)
		}
	}
	return nil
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
func (f *File) Tensor(name string) (t *tensor.Tensor, err error) {
	if f == nil || f.entries == nil {
		return nil, errs.Argumentf("%s: the file is not from Open", format)
	}
	switch e, found := f.entries[name]; {
	case f.closed.Load():
		err = tensorfile.ErrClosed
	case !found:
		err = missing(name, f.entries, f.metadata)
	case e.unsupported != nil:
		err = e.unsupported
	default:
		t, err = f.data[name].Tensor(e.begin, e.dtype, e.shape)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", format, f.path, err)
	}
	return t, nil
}

// Close gives up f's share of the memory. Tensors from f stay valid, and the file is unmapped when the last of them
// has been released or collected. After tensor.Data on one of them it is never unmapped. Closing again does nothing.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	f.closed.Store(true)
	return tensorfile.Close(format, f.path, f.files)
}
