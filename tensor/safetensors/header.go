package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

// A file is the length of its header in 8 bytes, the header in JSON, and the tensors' elements with no gaps.
const (
	lengthSize    = 8
	maxHeaderSize = 100_000_000 // the format's own limit
	metadataKey   = "__metadata__"
)

type typeCode struct {
	dtype tensor.DType
	code  string
}

// typeCodes are in the order in which tensors are written. The widest come first, so all are aligned.
var typeCodes = []typeCode{
	{tensor.U64, "U64"}, {tensor.I64, "I64"}, {tensor.F64, "F64"}, {tensor.C64, "C64"},
	{tensor.F32, "F32"}, {tensor.U32, "U32"}, {tensor.I32, "I32"},
	{tensor.BF16, "BF16"}, {tensor.F16, "F16"}, {tensor.U16, "U16"}, {tensor.I16, "I16"},
	{tensor.F8E4M3, "F8_E4M3"}, {tensor.F8E5M2, "F8_E5M2"}, {tensor.I8, "I8"}, {tensor.U8, "U8"}, {tensor.Bool, "BOOL"},
}

type header struct {
	entries  []entry // in the order of their data
	metadata map[string]string
	dataSize int64
}

type entry struct {
	name        string
	dtype       tensor.DType
	shape       []int
	begin, end  int64
	unsupported error // why Tenon cannot hold a tensor that the format allows

	code        string // the dtype and shape as the header has them
	storedShape []count
	shard       string // the file that holds it, in a sharded model
}

func (h *header) byName() map[string]entry {
	entries := make(map[string]entry, len(h.entries))
	for _, e := range h.entries {
		entries[e.name] = e
	}
	return entries
}

// missing is the error for a name that is not among some entries.
// PyTorch's writers store tied weights once, and map the other names to that one in the metadata.
func missing(name string, entries map[string]entry, metadata map[string]string) error {
	if stored, tied := metadata[name]; tied && entries[stored].code != "" {
		return errs.Argumentf("it has no tensor %.200q, which is a tied weight that is stored as %.200q", name, stored)
	}
	return errs.Argumentf("it has no tensor %.200q among its %d; Names lists them", name, len(entries))
}

// readHeader leaves s at the data. Where s's size is known, all the data is there.
func readHeader(s *tensorfile.Source) (*header, error) {
	var start [lengthSize + 1]byte
	n, err := io.ReadFull(s, start[:])
	if err != nil && !tensorfile.Ended(err) {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case length == 0 || length > math.MaxUint32 || err == nil && !strings.ContainsRune("{ \t\r\n", rune(start[lengthSize])):
		return nil, tensorfile.WrongFile(".safetensors", start[:n], s)
	case length > maxHeaderSize:
		return nil, errs.Argumentf("its header claims %d bytes, want at most %d", length, maxHeaderSize)
	}
	text, err := readText(s, start[lengthSize:max(n, lengthSize)], int(length))
	if err != nil {
		return nil, err
	}
	h, err := parseHeader(text)
	if err != nil {
		return nil, err
	}
	switch left, known := s.Left(); {
	case known && left < h.dataSize:
		return nil, tensorfile.CutShort("it", h.dataSize, left)
	case known && left > h.dataSize:
		return nil, errs.Argumentf("it has %d bytes after its last tensor", left-h.dataSize)
	}
	return h, nil
}

// readText extends text to the header's length. It goes in pieces, so a damaged length stops where the tensors begin.
func readText(s *tensorfile.Source, text []byte, length int) ([]byte, error) {
	const pieceSize = 64 << 10
	for len(text) < length {
		piece, err := s.Header(min(length-len(text), pieceSize))
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(piece, func(b byte) bool { return b < '\t' }); i >= 0 {
			return nil, errs.Argumentf("its header is damaged: it claims %d bytes, and byte %d of them is not text", length, len(text)+i)
		}
		text = append(text, piece...)
	}
	return text, nil
}

func parseHeader(text []byte) (*header, error) {
	if !utf8.Valid(text) {
		return nil, errs.Argumentf("its header is damaged: it is not UTF-8")
	}
	h, d := new(header), json.NewDecoder(bytes.NewReader(text))
	err := members(d, func(name string) error {
		if name == metadataKey {
			return h.parseMetadata(d)
		}
		e, err := parseEntry(d, name)
		if err != nil {
			return fmt.Errorf("tensor %.200q: %w", name, err)
		}
		h.entries = append(h.entries, e)
		return nil
	})
	if err == nil {
		if _, end := d.Token(); !errors.Is(end, io.EOF) {
			err = errors.New("more follows its closing brace")
		}
	}
	if err == nil {
		err = h.tile()
	}
	if tensorfile.Ended(err) { // which must not pass for the end of a stream
		err = errors.New("its JSON ends early")
	}
	if err != nil {
		return nil, errs.Argumentf("its header is damaged: %w", err)
	}
	return h, nil
}

// members reads an object, and calls value to read each value. Unlike Decode, it refuses a repeated key.
func members(d *json.Decoder, value func(key string) error) error {
	if open, err := d.Token(); err != nil {
		return err
	} else if open != json.Delim('{') {
		return errors.New("want a JSON object")
	}
	seen := map[string]bool{}
	for d.More() {
		token, err := d.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string) // the decoder allows nothing else here
		if seen[key] {
			return fmt.Errorf("the name %.200q appears twice", key)
		}
		seen[key] = true
		if err := value(key); err != nil {
			return err
		}
	}
	_, err := d.Token()
	return err
}

func (h *header) parseMetadata(d *json.Decoder) error {
	if err := d.Decode(&h.metadata); err != nil {
		return fmt.Errorf("%s must map strings to strings: %w", metadataKey, err)
	}
	return nil
}

// A count is a number that fits an int64 and is not negative.
type count int64

func (c *count) UnmarshalJSON(text []byte) error {
	n, err := json.Number(text).Int64()
	if *c = count(n); err != nil || n < 0 {
		return fmt.Errorf("it has %.40s, want a whole number from 0 to 2^63-1", text)
	}
	return nil
}

func parseEntry(d *json.Decoder, name string) (entry, error) {
	var code string
	var shape, offsets []count
	fields := map[string]any{"dtype": &code, "shape": &shape, "data_offsets": &offsets}
	err := members(d, func(key string) error {
		if err := d.Decode(cmp.Or(fields[key], any(new(json.RawMessage)))); err != nil {
			return fmt.Errorf("%.40s: %w", key, err)
		}
		return nil
	})
	switch {
	case err != nil:
		return entry{}, err
	case code == "" || shape == nil || offsets == nil:
		return entry{}, errors.New("it lacks one of dtype, shape and data_offsets")
	case len(offsets) != 2 || offsets[0] > offsets[1]:
		return entry{}, fmt.Errorf("data_offsets is %.60s, want a start and an end", fmt.Sprint(offsets))
	}
	e := entry{name: name, begin: int64(offsets[0]), end: int64(offsets[1]), code: code, storedShape: shape}
	return e, e.describe()
}

// describe sets e's dtype and shape, which must agree with its offsets.
func (e *entry) describe() error {
	code, shape := e.code, e.storedShape
	i := slices.IndexFunc(typeCodes, func(t typeCode) bool { return t.code == code })
	switch {
	case i < 0:
		e.unsupported = errs.Argumentf("tensor %.200q has the dtype %.40q, which Tenon lacks", e.name, code)
		return nil
	case len(shape) > tensor.MaxRank:
		e.unsupported = errs.Argumentf("tensor %.200q has rank %d, want at most %d", e.name, len(shape), tensor.MaxRank)
		return nil
	}
	e.dtype = typeCodes[i].dtype
	for _, dim := range shape {
		if dim > math.MaxInt {
			return fmt.Errorf("shape %v is too large: its size in bytes overflows an int", shape)
		}
		e.shape = append(e.shape, int(dim))
	}
	elements, err := view.Count(e.shape, e.dtype.Size())
	if size := int64(elements * e.dtype.Size()); err == nil && size != e.end-e.begin {
		return fmt.Errorf("%v%v needs %d bytes, and its data_offsets span %d", e.dtype, shape, size, e.end-e.begin)
	}
	return err
}

// tile sorts the entries, and checks that each starts where the last ended.
func (h *header) tile() error {
	slices.SortStableFunc(h.entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.begin, b.begin), cmp.Compare(a.end, b.end)) })
	for i, e := range h.entries {
		switch {
		case e.begin < h.dataSize:
			return fmt.Errorf("tensors %.200q and %.200q overlap", h.entries[i-1].name, e.name)
		case e.begin > h.dataSize:
			return fmt.Errorf("there is a gap of %d bytes before tensor %.200q", e.begin-h.dataSize, e.name)
		case e.end > math.MaxInt64-lengthSize-maxHeaderSize:
			return fmt.Errorf("tensor %.200q ends at byte %d, beyond any file", e.name, e.end)
		}
		h.dataSize = e.end
	}
	return nil
}
