// Package npy reads and writes NumPy's .npy files.
//
// It reads format versions 1 to 3, in C or Fortran order and either byte order, for every dtype that NumPy and
// Tenon share. It never unpickles: objects, strings and records are refused, as is a damaged file, with an
// error that matches tensor.ErrArgument and names the cause.
package npy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/tenon/tenon/internal/atomicfile"
	"github.com/tenon/tenon/internal/errs"
	"github.com/tenon/tenon/internal/view"
	"github.com/tenon/tenon/tensor"
)

// Load reads a .npy file into a dense host tensor.
func Load(path string) (*tensor.Tensor, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("npy: %w", err)
	}
	defer file.Close()
	size := int64(unknownSize)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	t, err := read(file, size)
	if err != nil {
		return nil, fmt.Errorf("npy: %s: %w", path, err)
	}
	return t, nil
}

// Read is [Load] for a stream. It reads no further than the end of the array.
func Read(r io.Reader) (*tensor.Tensor, error) {
	if r == nil {
		return nil, errs.Argumentf("npy: the reader is nil")
	}
	t, err := read(r, unknownSize)
	if err != nil {
		return nil, fmt.Errorf("npy: %w", err)
	}
	return t, nil
}

const unknownSize = -1

func read(r io.Reader, fileSize int64) (*tensor.Tensor, error) {
	h, headerSize, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	count, err := view.Count(h.shape, h.dtype.Size())
	if err != nil {
		return nil, err
	}
	size := count * h.dtype.Size()
	cutShort := func(have int64) error {
		return errs.Argumentf("the data is shorter than the header says: %v%v needs %d bytes, and there are %d", h.dtype, h.shape, size, have)
	}
	// Nothing large is allocated on the header's word alone. A stream must first deliver an eighth of the data.
	if fileSize == unknownSize {
		var start bytes.Buffer
		if have, err := io.CopyN(&start, r, int64(size/8)); errors.Is(err, io.EOF) {
			return nil, cutShort(have)
		} else if err != nil {
			return nil, err
		}
		r = io.MultiReader(&start, r)
	} else if have := fileSize - int64(headerSize); have < int64(size) {
		return nil, cutShort(have)
	}

	stored := slices.Clone(h.shape)
	if h.fortranOrder {
		slices.Reverse(stored)
	}
	t, err := tensor.Zeros(h.dtype, stored...)
	if err != nil {
		return nil, err
	}
	data := viewOf(t).Bytes()
	if have, err := io.ReadFull(r, data); err != nil {
		t.Release()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, cutShort(int64(have))
		}
		return nil, err
	}
	normalize(data, h)
	if h.fortranOrder {
		defer t.Release()
		return transposed(t)
	}
	return t, nil
}

func viewOf(t *tensor.Tensor) *view.View { return (*view.Handle)(t).View() }

// normalize makes each element what Go expects.
func normalize(data []byte, h header) {
	if h.dtype == tensor.Bool {
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	if h.bigEndian {
		width := h.dtype.Size()
		if tensor.ComplexTypes.Has(h.dtype) {
			width /= 2
		}
		for number := range slices.Chunk(data, width) {
			slices.Reverse(number)
		}
	}
}

func transposed(t *tensor.Tensor) (*tensor.Tensor, error) {
	reversed := *viewOf(t)
	slices.Reverse(reversed.Dims())
	slices.Reverse(reversed.Steps())
	reversed.Refresh()
	dense, err := view.Clone(reversed.Device.Stream(), reversed.Device, &reversed)
	return (*tensor.Tensor)(dense), err
}

// Save writes t, from any device or view, as a .npy file. If it fails, an older file at path is intact.
// NumPy has no bfloat16, so cast that to float32 first.
func Save(path string, t *tensor.Tensor) error {
	if err := atomicfile.Write(path, func(w io.Writer) error { return write(w, t) }); err != nil {
		return fmt.Errorf("npy: saving %s: %w", path, err)
	}
	return nil
}

// Write is [Save] for a stream.
func Write(w io.Writer, t *tensor.Tensor) error {
	if w == nil {
		return errs.Argumentf("npy: the writer is nil")
	}
	if err := write(w, t); err != nil {
		return fmt.Errorf("npy: %w", err)
	}
	return nil
}

func write(w io.Writer, t *tensor.Tensor) error {
	if err := (*view.Handle)(t).Problem("the tensor"); err != nil {
		return err
	}
	header, err := formatHeader(t.DType(), t.Shape())
	if err != nil {
		return err
	}
	var data []byte
	if v := viewOf(t); v.Data != nil && v.Dense && !v.Buffer.Queued() {
		data = v.Bytes()
	} else if data, err = t.Bytes(); err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
