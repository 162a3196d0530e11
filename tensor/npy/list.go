package npy

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/file/tensorfile"
)

func init() {
	tensorfile.ListArray = func(path string) (*tensorfile.Listing, error) {
		return tensorfile.Load(format, path, func(s *tensorfile.Source) (*tensorfile.Listing, error) {
			e, err := describe(s)
			return &tensorfile.Listing{Entries: []tensorfile.Entry{e}}, err
		})
	}
	tensorfile.ListArchive = func(path string) (*tensorfile.Listing, error) { return tensorfile.Load(format, path, describeArchive) }
}

func describe(s *tensorfile.Source, notes ...string) (e tensorfile.Entry, err error) {
	h, err := readHeader(s)
	if err != nil {
		return e, err
	}
	count, err := view.Count(h.shape, h.dtype.Size())
	if err != nil {
		return e, err
	}
	e.DType, e.Bytes = h.dtype.String(), int64(count*h.dtype.Size())
	if left, known := s.Left(); known && left < e.Bytes {
		return e, tensorfile.CutShort(fmt.Sprint(h.dtype, h.shape), e.Bytes, left)
	}
	for _, dim := range h.shape {
		e.Shape = append(e.Shape, int64(dim))
	}
	if h.fortranOrder {
		notes = append(notes, "Fortran order")
	}
	if h.bigEndian {
		notes = append(notes, "big-endian")
	}
	e.Note = strings.Join(notes, ", ")
	return e, nil
}

func describeArchive(s *tensorfile.Source) (*tensorfile.Listing, error) {
	size, known := s.Left()
	if !known {
		return nil, errs.Argumentf("an archive cannot be listed from a pipe, since its directory comes last")
	}
	members, err := listArrays(boundedReader{s.Reader.(*os.File), size}, size)
	if err != nil {
		return nil, err
	}
	listing := new(tensorfile.Listing)
	for _, m := range members {
		name := m.arrayName()
		e, err := describeMember(m.File)
		if errors.Is(err, errOtherDType) {
			e = tensorfile.Entry{Bytes: int64(m.UncompressedSize64), Note: err.Error()}
		} else if err != nil {
			return nil, fmt.Errorf("array %.200q: %w", name, blameArchive(err))
		}
		e.Name = name
		listing.Entries = append(listing.Entries, e)
	}
	return listing, nil
}

func describeMember(f *zip.File) (tensorfile.Entry, error) {
	r, err := f.Open()
	if err != nil {
		return tensorfile.Entry{}, err
	}
	defer r.Close()
	s := tensorfile.Sized(r, int64(f.UncompressedSize64))
	if f.Method == zip.Store {
		return describe(s)
	}
	return describe(s, "compressed")
}
