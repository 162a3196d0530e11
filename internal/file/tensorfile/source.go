// Package tensorfile is what the file formats share: reading elements without trusting a header, writing any
// tensor in little memory, and telling what a wrong file is.
package tensorfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// A Source is a file or a stream. It allocates nothing large on a header's word alone.
type Source struct {
	io.Reader
	size, offset int64
	proven       bool // size is a fact, and not just a claim

	file *os.File // if the source is all of one that can be mapped
}

const unknownSize = -1

// Stream returns a source whose size is not known.
func Stream(r io.Reader) *Source { return Claimed(r, unknownSize) }

// Claimed returns a source that holds size bytes at the most.
func Claimed(r io.Reader, size int64) *Source { return &Source{Reader: r, size: size} }

// Sized returns a source that is known to hold size bytes.
func Sized(r io.Reader, size int64) *Source { return &Source{Reader: r, size: size, proven: true} }

// Load calls read with the file at path. Its errors name the format and the path.
func Load[T any](format, path string, read func(*Source) (T, error)) (result T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return result, fmt.Errorf("%s: %w", format, err)
	}
	defer file.Close()
	source := Stream(file)
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return result, errs.Argumentf("%s: %s: it is a folder, not a file", format, path)
	} else if err == nil && info.Mode().IsRegular() {
		source = Sized(file, info.Size())
		source.file = file
	}
	if result, err = read(source); err != nil {
		err = fmt.Errorf("%s: %s: %w", format, path, err)
	}
	return result, err
}

// Read is [Load] for a user's stream.
func Read[T any](format string, r io.Reader, read func(*Source) (T, error)) (result T, err error) {
	if r == nil {
		return result, errs.Argumentf("%s: the reader is nil", format)
	}
	if result, err = read(Stream(r)); err != nil {
		err = fmt.Errorf("%s: %w", format, err)
	}
	return result, err
}

func (s *Source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.offset += int64(n)
	return n, err
}

// Buffer makes many small reads cheap. It reads ahead, so it is not for a user's stream.
func (s *Source) Buffer() { s.Reader = bufio.NewReaderSize(s.Reader, 16<<10) }

// SkipTo passes over the padding before an offset.
func (s *Source) SkipTo(offset int64) error {
	need := offset - s.offset
	skipped, err := io.CopyN(io.Discard, s, need)
	if Ended(err) {
		return CutShort("the padding", need, skipped)
	}
	return err
}

// Offset returns how many bytes have been read.
func (s *Source) Offset() int64 { return s.offset }

// Left returns how many bytes have not, if that is known.
func (s *Source) Left() (size int64, known bool) { return s.size - s.offset, s.size != unknownSize }

// Ended reports whether err says that a reader ran out.
func Ended(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// Header reads the next size bytes, which belong to a header.
func (s *Source) Header(size int) ([]byte, error) {
	if left, known := s.Left(); !known || left >= int64(size) {
		text, err := io.ReadAll(io.LimitReader(s, int64(size)))
		if len(text) == size || err != nil && !Ended(err) {
			return text, err
		}
	}
	return nil, ErrHeaderCutShort
}

// ErrHeaderCutShort is the error for a header that ends early.
var ErrHeaderCutShort = errs.Argumentf("the file is cut short: it ends inside its header")

// CutShort is the error for data that ends early.
func CutShort(what string, need, have int64) error {
	return errs.Argumentf("the data is shorter than the header says: %s needs %d bytes, and there are %d", what, need, have)
}

// Tensor reads the elements of a dense host tensor.
func (s *Source) Tensor(dt tensor.DType, shape ...int) (*tensor.Tensor, error) {
	v := view.View{Device: machine.Host(), DType: uint8(dt), Width: dt.Size()}
	if err := v.SetDense(shape); err != nil {
		return nil, err
	}
	size, start := int64(v.Size()), s.offset
	failed := func(err error) error {
		if Ended(err) {
			return CutShort(fmt.Sprint(dt, shape), size, s.offset-start)
		}
		return err
	}
	if left, known := s.Left(); known && left < size {
		return nil, CutShort(fmt.Sprint(dt, shape), size, left)
	}
	deposit, err := s.deposit(size)
	if err != nil {
		return nil, failed(err)
	}
	if err := v.Alloc(v.Device.Stream()); err != nil {
		return nil, err
	}
	data := v.Bytes()
	if _, err := io.ReadFull(s, data[copy(data, deposit):]); err != nil {
		v.Free()
		return nil, failed(err)
	}
	if dt == tensor.Bool {
		NormalizeBools(data)
	}
	return (*tensor.Tensor)(view.NewHandle(&v)), nil
}

// deposit makes a stream earn the memory for size bytes, by first delivering an eighth of them.
func (s *Source) deposit(size int64) ([]byte, error) {
	const trusted = 64 << 10
	if s.proven || size <= trusted {
		return nil, nil
	}
	need, refusal := size/8, Fits(size)
	if refusal != nil {
		need = trusted // enough to tell most damaged headers from a tensor that is too large
	}
	var start bytes.Buffer
	_, err := io.CopyN(&start, s, need)
	return start.Bytes(), cmp.Or(err, refusal)
}

// NormalizeBools turns any byte but 0 into 1. It writes only what must change, so mapped pages stay shared.
func NormalizeBools(data []byte) {
	for i, b := range data {
		if b > 1 {
			data[i] = 1
		}
	}
}

// Fits refuses a file whose tensors, of size bytes in all, the host could never hold.
func Fits(size int64) error {
	if capacity := hostmem.Capacity(); size > hostmem.MaxBytes || capacity > 0 && size > capacity {
		return errs.Newf(errs.ErrOutOfMemory, "out of memory: it needs %d bytes, which is more than the host has", size)
	}
	return nil
}

// View returns t's view.
func View(t *tensor.Tensor) *view.View { return (*view.Handle)(t).View() }

// Release releases what was read of a file that turned out to be damaged.
func Release(tensors map[string]*tensor.Tensor) {
	for _, t := range tensors {
		t.Release()
	}
}
