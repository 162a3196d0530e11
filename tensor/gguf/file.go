package gguf

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

// A File is an open GGUF file, or all those of a split model. It is safe for use by many goroutines.
type File struct {
	path     string
	metadata map[string]any
	entries  map[string]*entry
	data     []*tensorfile.Mapped // of each part
	closed   atomic.Bool
}

// Open maps a file into memory, copy-on-write: its pages are read when they are first used, other processes share
// them, and writing to a tensor never changes the file. Where it cannot be mapped, Open reads it.
//
// The mapping lasts while the File or any of its tensors is in use. Meanwhile nothing may rewrite or shorten
// the file in place, which would change the tensors or crash the program.
func Open(path string) (*File, error) {
	return withModel(path, func(m *model) (*File, error) {
		f := &File{path: path, metadata: m.parts[0].metadata, entries: m.entries}
		err := m.eachPart(func(s *tensorfile.Source, p *part) error {
			if p.dataSize > 0 { // or the padding may be missing
				if err := s.SkipTo(p.dataStart); err != nil {
					return err
				}
			}
			data, err := s.Map(p.dataSize)
			if err == nil {
				f.data = append(f.data, data)
			}
			return err
		})
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		return f, nil
	})
}

// Names returns the names of the tensors, sorted.
func (f *File) Names() []string {
	if f == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(f.entries))
}

// Metadata returns a copy of the file's metadata, or for a split model that of its first file. Each value has the
// Go type of the one in the file: bool, string, float32, float64, or an integer type of some size, such as uint32.
// An array is a slice of one of those, such as []string, and an array of arrays is a []any.
func (f *File) Metadata() map[string]any {
	if f == nil {
		return nil
	}
	metadata := make(map[string]any, len(f.metadata))
	for key, value := range f.metadata {
		metadata[key] = cloneValue(value)
	}
	return metadata
}

// Tensor returns a new handle on a dense host tensor in the file's memory. It copies only a tensor that the file
// does not align for its dtype, and only once. Handles of one name share their memory.
func (f *File) Tensor(name string) (t *tensor.Tensor, err error) {
	if f == nil || f.entries == nil {
		return nil, errs.Argumentf("%s: the file is not from Open", format)
	}
	switch e := f.entries[name]; {
	case f.closed.Load():
		err = tensorfile.ErrClosed
	case e == nil:
		err = errs.Argumentf("it has no tensor %.200q among its %d; Names lists them", name, len(f.entries))
	case e.unsupported != nil:
		err = e.unsupported
	default:
		t, err = f.data[e.part].Tensor(e.offset, e.dtype, e.shape)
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
	return tensorfile.Close(format, f.path, f.data)
}
