// Package npy reads and writes NumPy's .npy files, which hold one array, and its .npz archives of named arrays.
//
// It reads format versions 1 to 3, in C or Fortran order and either byte order, for every dtype that NumPy and
// Tenon share, which is all of Tenon's but bfloat16. It never unpickles: objects, strings and records are refused.
//
// A damaged or wrong file is refused before any large allocation, with an error that matches tensor.ErrArgument
// and names the cause. An array's header can have up to 1 MiB. Saves are atomic.
package npy

import (
	"io"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

const format = "npy"

// Load reads a .npy file into a dense host tensor.
func Load(path string) (*tensor.Tensor, error) { return tensorfile.Load(format, path, read) }

// Read is [Load] for a stream. It reads no further than the end of the array.
// If the stream has nothing left, the error matches io.EOF.
func Read(r io.Reader) (*tensor.Tensor, error) { return tensorfile.Read(format, r, read) }

func read(s *tensorfile.Source) (*tensor.Tensor, error) {
	h, err := readHeader(s)
	if err != nil {
		return nil, err
	}
	if h.fortranOrder {
		slices.Reverse(h.shape)
	}
	t, err := s.Tensor(h.dtype, h.shape...)
	if err != nil {
		return nil, err
	}
	if h.bigEndian {
		swapBytes(t)
	}
	if h.fortranOrder {
		defer t.Release()
		return transposed(t)
	}
	return t, nil
}

func swapBytes(t *tensor.Tensor) {
	width := t.DType().Size()
	if tensor.ComplexTypes.Has(t.DType()) {
		width /= 2
	}
	for number := range slices.Chunk(tensorfile.View(t).Bytes(), width) {
		slices.Reverse(number)
	}
}

func transposed(t *tensor.Tensor) (*tensor.Tensor, error) {
	reversed := *tensorfile.View(t)
	slices.Reverse(reversed.Dims())
	slices.Reverse(reversed.Steps())
	reversed.Refresh()
	dense, err := view.Clone(reversed.Device.Stream(), reversed.Device, &reversed)
	return (*tensor.Tensor)(dense), err
}

// Save writes t, from any device or view, as a .npy file. If it fails, an older file at path is intact.
// NumPy has no bfloat16, so cast that to float32 first.
func Save(path string, t *tensor.Tensor) error {
	return tensorfile.Save(format, path, func(w io.Writer) error { return write(w, t) })
}

// Write is [Save] for a stream.
func Write(w io.Writer, t *tensor.Tensor) error {
	return tensorfile.Write(format, w, func(w io.Writer) error { return write(w, t) })
}

func write(w io.Writer, t *tensor.Tensor) error {
	if err := checkWritable(t); err != nil {
		return err
	}
	if _, err := w.Write(formatHeader(t.DType(), t.Shape())); err != nil {
		return err
	}
	return tensorfile.WriteElements(w, t)
}

func checkWritable(t *tensor.Tensor) error {
	if err := (*view.Handle)(t).Problem("the tensor"); err != nil {
		return err
	}
	if tensor.PackedTypes.Has(t.DType()) || typeCodes[t.DType()] == "" {
		return errs.Argumentf("NumPy has no %v; convert it to float32 with ops.Cast", t.DType())
	}
	return nil
}
