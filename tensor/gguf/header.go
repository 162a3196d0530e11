package gguf

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"math/bits"
	"reflect"
	"regexp"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

// A file is the magic, its version, the counts of its tensors and metadata, the metadata, a description of each tensor,
// and their data. The data, and each tensor in it, starts at a multiple of the alignment.
const (
	magic            = "GGUF"
	alignmentKey     = "general.alignment"
	defaultAlignment = 32
	maxDataSize      = 1 << 60 // beyond any file, and safe to add to
)

type header struct {
	metadata map[string]any
	entries  []*entry // in the order of their data

	dataStart, dataSize int64 // the size is up to the end of the last tensor
}

type entry struct {
	name string
	tensorType
	dims         []int64 // row-major
	shape        []int   // the same, if the tensor is supported
	offset, size int64   // in the data; the size is 0 if it is unknown
	part         int     // of a split model
	unsupported  error   // why Tenon cannot hold the tensor
}

var plainName = regexp.MustCompile(`^[\w./-]{1,200}$`)

// shown returns a name for a message. One that could mislead, or upset a terminal, is quoted.
func shown(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return fmt.Sprintf("%.200q", name)
}

// readHeader leaves s after the header, before its padding. Where s's size is known, all the data is there.
// For a later part of a split model, first is the header of the first.
func readHeader(s *tensorfile.Source, first *header) (*header, error) {
	s.Buffer()
	var start [len(magic)]byte
	n, err := io.ReadFull(s, start[:])
	if err != nil && !tensorfile.Ended(err) {
		return nil, err
	}
	if n == 0 || string(start[:n]) != magic[:n] {
		return nil, tensorfile.WrongFile(".gguf", start[:n], s)
	}
	r := &reader{source: s}
	switch version := r.uint32(); {
	case r.err != nil, version == 2, version == 3:
	case version != 0 && version&0xffffff == 0:
		return nil, errs.Argumentf("it is big-endian; convert it with gguf-convert-endian, of the gguf Python package")
	default:
		return nil, errs.Argumentf("it has version %d of the format, want 2 or 3", version)
	}
	tensors, keys := r.count("it", "tensors", maxEntries), r.count("it", "metadata keys", maxEntries)
	h := &header{metadata: r.metadata(keys)}
	if h.entries = r.entries(tensors); r.err != nil {
		return nil, r.err
	}
	return h, h.place(s, first)
}

func (r *reader) metadata(n int) map[string]any {
	metadata := map[string]any{}
	for len(metadata) < n && r.err == nil {
		key := r.name()
		if _, seen := metadata[key]; seen {
			r.damaged("the metadata key %s appears twice", shown(key))
		}
		if r.err == nil {
			metadata[key] = r.value()
			r.within("metadata", key)
		}
	}
	return metadata
}

func (r *reader) entries(n int) (entries []*entry) {
	seen := map[string]bool{}
	for len(entries) < n && r.err == nil {
		name := r.name()
		if seen[name] {
			r.damaged("the name %s appears twice", shown(name))
		}
		if seen[name] = true; r.err == nil {
			entries = append(entries, r.entry(name))
			r.within("tensor", name)
		}
	}
	return entries
}

func (r *reader) entry(name string) *entry {
	e, rank := &entry{name: name}, r.uint32()
	if rank > tensor.MaxRank {
		r.damaged("it claims rank %d, want at most %d", rank, tensor.MaxRank)
		return e
	}
	e.dims = make([]int64, rank)
	elements := uint64(1) // as if no dimension were 0, since even an empty tensor has strides
	for axis := range slices.Backward(e.dims) {
		dim := r.uint64()
		carry, product := bits.Mul64(elements, max(dim, 1))
		if carry != 0 || product >= maxDataSize/8 {
			r.damaged("it claims a dimension of %d, which makes it larger than any file", dim)
		}
		e.dims[axis], elements = int64(dim), product
	}
	e.tensorType = typeNumbered(r.uint32())
	offset := r.uint64()
	if offset >= maxDataSize {
		r.damaged("it claims to start at byte %d, beyond any file", offset)
	}
	if e.offset = int64(offset); slices.Contains(e.dims, 0) {
		elements = 0
	}
	e.describe(int64(elements))
	return e
}

// describe sets e's size, and its shape or why it can have none.
func (e *entry) describe(elements int64) {
	row := int64(1)
	if len(e.dims) > 0 {
		row = e.dims[len(e.dims)-1]
	}
	whole := e.blockLen > 0 && row%int64(e.blockLen) == 0
	if whole {
		e.size = elements / int64(e.blockLen) * int64(e.tensorType.size)
	}
	switch {
	case e.dtype == 0:
		e.unsupported = errs.Argumentf("tensor %s is %s, which Tenon lacks", shown(e.name), e.tensorType.name)
	case !whole:
		e.unsupported = errs.Argumentf("tensor %s has rows of %d elements, want a multiple of %d, a block of %v", shown(e.name), row, e.blockLen, e.dtype)
	case slices.ContainsFunc(e.dims, func(dim int64) bool { return dim > math.MaxInt }):
		e.unsupported = errs.Argumentf("tensor %s has the shape %v, which overflows an int", shown(e.name), e.dims)
	default:
		for _, dim := range e.dims {
			e.shape = append(e.shape, int(dim))
		}
	}
}

// number returns a metadata value that should be a whole number below 2³², or absent if there is none.
func (h *header) number(key string, absent int64) (int64, error) {
	switch v := reflect.ValueOf(h.metadata[key]); {
	case !v.IsValid():
		return absent, nil
	case v.CanUint() && v.Uint() <= math.MaxUint32:
		return int64(v.Uint()), nil
	case v.CanInt() && v.Int() >= 0 && v.Int() <= math.MaxUint32:
		return v.Int(), nil
	}
	return 0, errs.Argumentf("its header is damaged: %s is %.40q, want a whole number below 2^32", key, summary(h.metadata[key]))
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// place sorts the entries, finds the data, and checks that each tensor has a part of it to itself.
func (h *header) place(s *tensorfile.Source, first *header) error {
	slices.SortStableFunc(h.entries, func(a, b *entry) int { return cmp.Compare(a.offset, b.offset) })
	var previous *entry
	for _, e := range h.entries {
		if e.size == 0 {
			continue
		}
		if e.offset < h.dataSize {
			return errs.Argumentf("its header is damaged: tensors %s and %s overlap", shown(previous.name), shown(e.name))
		}
		previous, h.dataSize = e, e.offset+e.size
	}
	alignment, err := h.alignment(s, first)
	if err != nil {
		return err
	}
	for _, e := range h.entries {
		if e.offset%alignment != 0 {
			return errs.Argumentf("its header is damaged: tensor %s starts at byte %d, want a multiple of the alignment, %d", shown(e.name), e.offset, alignment)
		}
	}
	h.dataStart = roundUp(s.Offset(), alignment)
	if left, known := s.Left(); known && h.dataSize > 0 && s.Offset()+left < h.dataStart+h.dataSize {
		return tensorfile.CutShort("it", h.dataSize, max(s.Offset()+left-h.dataStart, 0))
	}
	return nil
}

func (h *header) alignment(s *tensorfile.Source, first *header) (int64, error) {
	absent := int64(defaultAlignment)
	// The gguf Python package pads every part of a split model alike, but states the alignment only in the first.
	// The file's size tells such a part from one that has the default.
	if left, known := s.Left(); first != nil && known {
		inherited, _ := first.number(alignmentKey, absent) // it has been checked
		if roundUp(s.Offset(), inherited)+roundUp(h.dataSize, inherited) == s.Offset()+left {
			absent = inherited
		}
	}
	alignment, err := h.number(alignmentKey, absent)
	// The specification wants a multiple of 8, and llama.cpp a power of two.
	if err == nil && (alignment == 0 || alignment%8 != 0 && alignment&(alignment-1) != 0) {
		err = errs.Argumentf("its header is damaged: %s is %d, want a power of two", alignmentKey, alignment)
	}
	return alignment, err
}
