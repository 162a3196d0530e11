// Package safetensors reads and writes the safetensors format, in which Hugging Face publishes model weights.
//
// [Load] reads a whole file into memory. [Open] maps it instead, which takes no time at any size, and gives
// its metadata too. Both also take the index of a sharded model. [Save] writes a file atomically.
//
// The format has every dtype of Tenon's but complex128 and the block dtypes. Of its floats of 8 bits and fewer, Tenon has
// F8_E4M3 and F8_E5M2: Load refuses a file that has another, and Open refuses only that tensor.
//
// A damaged or wrong file is refused before any large allocation, with an error that matches tensor.ErrArgument
// and names the cause. A header can have up to 100,000,000 bytes.
package safetensors

import (
	"fmt"
	"io"

	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

const format = "safetensors"

// Load reads a file's tensors into dense host tensors, by name. The file may be the index of a sharded model,
// such as model.safetensors.index.json.
func Load(path string) (map[string]*tensor.Tensor, error) {
	return withHeader(path, readTensors, (*index).load)
}

// Read is [Load] for a stream, and returns the metadata too. It reads no further than the last tensor.
func Read(r io.Reader) (tensors map[string]*tensor.Tensor, metadata map[string]string, err error) {
	tensors, err = tensorfile.Read(format, r, func(s *tensorfile.Source) (map[string]*tensor.Tensor, error) {
		h, err := readHeader(s)
		if err != nil {
			return nil, err
		}
		metadata = h.metadata
		return readTensors(s, h)
	})
	if err != nil {
		return nil, nil, err
	}
	return tensors, metadata, nil
}

// checkLoadable takes whether the data is known to be there. A stream's size is only a claim.
func (h *header) checkLoadable(sized bool) error {
	for _, e := range h.entries {
		if e.unsupported != nil {
			return fmt.Errorf("%w; Open can read the other tensors", e.unsupported)
		}
	}
	if err := tensorfile.Fits(h.dataSize); err != nil && sized {
		return fmt.Errorf("%w; Open maps a file of any size", err)
	}
	return nil
}

func (e *entry) read(s *tensorfile.Source) (*tensor.Tensor, error) {
	t, err := s.Tensor(e.dtype, e.shape...)
	if err != nil {
		return nil, fmt.Errorf("tensor %.200q: %w", e.name, err)
	}
	return t, nil
}

func readTensors(s *tensorfile.Source, h *header) (map[string]*tensor.Tensor, error) {
	_, sized := s.Left()
	if err := h.checkLoadable(sized); err != nil {
		return nil, err
	}
	tensors := make(map[string]*tensor.Tensor, len(h.entries))
	for _, e := range h.entries {
		t, err := e.read(s)
		if err != nil {
			tensorfile.Release(tensors)
			return nil, err
		}
		tensors[e.name] = t
	}
	return tensors, nil
}

// Save writes tensors, from any device or view, and metadata, which may be nil. The same arguments always give
// the same bytes. If it fails, an older file at path is intact.
func Save(path string, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	return tensorfile.Save(format, path, func(w io.Writer) error { return write(w, tensors, metadata) })
}

// Write is [Save] for a stream.
func Write(w io.Writer, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	return tensorfile.Write(format, w, func(w io.Writer) error { return write(w, tensors, metadata) })
}
