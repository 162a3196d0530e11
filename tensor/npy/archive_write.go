package npy

import (
	"archive/zip"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

// An Option changes how an archive is written.
type Option struct {
	_          [0]func() // not comparable, so that it may gain any field
	compressed bool
}

// Compressed deflates the arrays, as numpy.savez_compressed does.
func Compressed() Option { return Option{compressed: true} }

// SaveArchive writes tensors, from any device or view, as a .npz file. The same arguments always give the same bytes.
// If it fails, an older file at path is intact.
func SaveArchive(path string, tensors map[string]*tensor.Tensor, opts ...Option) error {
	return tensorfile.Save(format, path, func(w io.Writer) error { return writeArchive(w, tensors, opts) })
}

// WriteArchive is [SaveArchive] for a stream.
func WriteArchive(w io.Writer, tensors map[string]*tensor.Tensor, opts ...Option) error {
	return tensorfile.Write(format, w, func(w io.Writer) error { return writeArchive(w, tensors, opts) })
}

// writeArchive checks everything before its first byte.
func writeArchive(w io.Writer, tensors map[string]*tensor.Tensor, opts []Option) error {
	names := slices.Sorted(maps.Keys(tensors))
	for _, name := range names {
		// Python ends a member's name at a NUL.
		if !utf8.ValidString(name) || strings.Contains(name, "\x00") || len(name+memberSuffix) > math.MaxUint16 {
			return errs.Argumentf("the name %.200q is not UTF-8, has a NUL or is too long for a zip archive", name)
		}
		if err := checkWritable(tensors[name]); err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	method := zip.Store
	if slices.ContainsFunc(opts, func(o Option) bool { return o.compressed }) {
		method = zip.Deflate
	}
	archive, epoch := zip.NewWriter(w), time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, name := range names {
		content, err := archive.CreateHeader(&zip.FileHeader{Name: name + memberSuffix, Method: method, Modified: epoch})
		if err == nil {
			err = write(content, tensors[name])
		}
		if err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	return archive.Close()
}
