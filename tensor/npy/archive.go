package npy

import (
	"archive/zip"
	"bytes"
	"cmp"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

const (
	memberSuffix = ".npy"
	zipSignature = "PK"

	// maxInflation is the most bytes that one byte of deflate can stand for: a run of 258 in two bits.
	maxInflation = 258 * 4
)

// LoadArchive reads the arrays of a .npz file, compressed or not, into dense host tensors. Their names are NumPy's,
// without the ".npy". It verifies their checksums, and passes over members that are not arrays.
// An array that no tensor can hold, such as one of strings, is an error. [LoadArrays] reads the others.
//
// A compressed archive can honestly hold a thousand times its size. To bound that, use SetMemoryLimit on device.Host.
func LoadArchive(path string) (map[string]*tensor.Tensor, error) {
	return loadArchive(path, everyArray)
}

// LoadArrays is [LoadArchive] for the arrays with some names, each of which must be there. It reads no others.
// With no names, it reads those whose dtype a tensor can have, and passes over strings, objects, dates and records.
func LoadArrays(path string, names ...string) (map[string]*tensor.Tensor, error) {
	if len(names) == 0 {
		return loadArchive(path, numericArrays)
	}
	return loadArchive(path, func(members []member) ([]member, error) { return namedArrays(members, names) })
}

func loadArchive(path string, pick selection) (map[string]*tensor.Tensor, error) {
	return tensorfile.Load(format, path, func(s *tensorfile.Source) (map[string]*tensor.Tensor, error) {
		if size, known := s.Left(); known {
			return readArchive(s.Reader.(*os.File), size, pick)
		}
		// An archive's directory comes last, so all of a pipe must be read.
		if err := readSignature(s); err != nil {
			return nil, err
		}
		content, err := io.ReadAll(io.MultiReader(strings.NewReader(zipSignature), s))
		if err != nil {
			return nil, err
		}
		return readArchive(bytes.NewReader(content), int64(len(content)), pick)
	})
}

// ReadArchive is [LoadArchive] for the first size bytes of r.
func ReadArchive(r io.ReaderAt, size int64) (map[string]*tensor.Tensor, error) {
	if r == nil || size < 0 {
		return nil, errs.Argumentf("%s: the reader is nil or the size is negative", format)
	}
	tensors, err := readArchive(r, size, everyArray)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", format, err)
	}
	return tensors, nil
}

func readArchive(r io.ReaderAt, size int64, pick selection) (map[string]*tensor.Tensor, error) {
	members, err := listArrays(boundedReader{r, size}, size)
	if err != nil {
		return nil, err
	}
	if members, err = pick(members); err != nil {
		return nil, err
	}
	var total int64
	for _, m := range members {
		total += int64(min(m.UncompressedSize64, uint64(math.MaxInt64-total)))
	}
	if err := tensorfile.Fits(total); err != nil {
		return nil, err
	}
	tensors := make(map[string]*tensor.Tensor, len(members))
	for _, m := range members {
		name := m.arrayName()
		if tensors[name] != nil {
			err = errs.Argumentf("the name appears twice")
		} else {
			tensors[name], err = readMember(m.File)
		}
		if errors.Is(err, errOtherDType) && len(members) > 1 {
			err = fmt.Errorf("%w; npy.LoadArrays can leave it out", err)
		}
		if err != nil {
			tensorfile.Release(tensors)
			return nil, fmt.Errorf("array %.200q: %w", name, blameArchive(err))
		}
	}
	return tensors, nil
}

// A boundedReader calls an offset outside the archive damage, where a file would call it a misuse.
type boundedReader struct {
	io.ReaderAt
	size int64
}

func (r boundedReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset > r.size {
		return 0, zip.ErrFormat
	}
	return io.NewSectionReader(r.ReaderAt, 0, r.size).ReadAt(p, offset)
}

// blameArchive tells damage from a failure to read.
func blameArchive(err error) error {
	var corrupt flate.CorruptInputError
	switch {
	case errors.Is(err, tensor.ErrArgument):
	case errors.Is(err, zip.ErrChecksum):
		return errs.Argumentf("the archive is damaged: the checksum is wrong")
	case errors.Is(err, zip.ErrFormat), errors.As(err, &corrupt), tensorfile.Ended(err):
		return errs.Argumentf("the archive is damaged: %s", err.Error())
	}
	return err
}

type member struct {
	*zip.File
	offset int64
}

func (m member) arrayName() string { return strings.TrimSuffix(m.Name, memberSuffix) }

// listArrays returns the members that are arrays, in the file's order, once it has checked the sizes that they claim.
func listArrays(r io.ReaderAt, size int64) (members []member, err error) {
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name here becomes a path
		return nil, cmp.Or(readSignature(io.NewSectionReader(r, 0, size)),
			errs.Argumentf("the archive is cut short or damaged: the directory at its end cannot be read (%s)", err.Error()))
	}
	for _, f := range archive.File {
		if path.Base(f.Name) == "data.pkl" {
			return nil, errs.Argumentf("it is not a .npz file: it is %s", tensorfile.Checkpoint)
		}
		if !isArray(f) {
			continue
		}
		offset, err := locate(f, size)
		if err != nil {
			return nil, fmt.Errorf("member %.200q: %w", f.Name, blameArchive(err))
		}
		members = append(members, member{f, offset})
	}
	if len(members) == 0 && len(archive.File) > 0 {
		return nil, errs.Argumentf("it is not a .npz file: it is a zip archive with no array, whose first member is %.200q", archive.File[0].Name)
	}
	// Members that shared their data could inflate it any number of times.
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.offset, b.offset) })
	var end int64
	for i, m := range members {
		if m.offset < end {
			return nil, errs.Argumentf("the archive is damaged: members %.200q and %.200q overlap", members[i-1].Name, m.Name)
		}
		end = m.offset + int64(m.CompressedSize64)
	}
	return members, nil
}

func readSignature(r io.Reader) error {
	var start [len(zipSignature)]byte
	n, err := io.ReadFull(r, start[:])
	switch {
	case err != nil && !tensorfile.Ended(err):
		return err
	case string(start[:n]) != zipSignature:
		return tensorfile.WrongFile(".npz", start[:n], r)
	}
	return nil
}

// isArray goes by the content where the name does not say, as NumPy does.
func isArray(f *zip.File) bool {
	// The Finder keeps each file's attributes in __MACOSX, under a name with the same ending.
	if strings.HasSuffix(f.Name, memberSuffix) && !strings.HasPrefix(f.Name, "__MACOSX/") {
		return true
	}
	r, err := f.Open()
	if err != nil {
		return false
	}
	defer r.Close()
	start, _ := tensorfile.Stream(r).Header(len(magic))
	return string(start) == magic
}

// locate returns where a member's data starts in an archive of size bytes, if its entry can be true.
func locate(f *zip.File, size int64) (int64, error) {
	const encrypted = 1
	offset, err := f.DataOffset()
	switch packed, unpacked := f.CompressedSize64, f.UncompressedSize64; {
	case err != nil:
		return 0, err
	case f.Flags&encrypted != 0:
		return 0, errs.Argumentf("it is encrypted")
	case f.Method != zip.Store && f.Method != zip.Deflate:
		return 0, errs.Argumentf("its compression method is %d, want stored (0) or deflated (8), which NumPy writes", f.Method)
	case offset > size || packed > uint64(size-offset):
		return 0, errs.Argumentf("the archive is damaged: it claims %d bytes at offset %d of %d", packed, offset, size)
	case f.Method == zip.Store && unpacked != packed, unpacked/maxInflation > packed:
		return 0, errs.Argumentf("the archive is damaged: it claims that %d bytes unpack to %d", packed, unpacked)
	}
	return offset, nil
}

func readMember(f *zip.File) (*tensor.Tensor, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	s := tensorfile.Claimed(r, int64(f.UncompressedSize64)) // only inflating shows a deflated member's true size
	if f.Method == zip.Store {
		s = tensorfile.Sized(r, int64(f.UncompressedSize64))
	}
	t, err := read(s)
	if err != nil {
		return nil, err
	}
	// Package zip compares the checksum on reaching the end.
	if extra, err := io.ReadAll(io.LimitReader(r, 1)); err != nil || len(extra) > 0 {
		t.Release()
		return nil, cmp.Or(err, errs.Argumentf("the data is longer than the header says"))
	}
	return t, nil
}
