package gguf

import (
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/file/tensorfile"
)

// The limits of a header. The largest vocabularies take about a tenth of it.
const (
	maxHeaderSize = 100_000_000
	maxEntries    = 1 << 20 // of tensors, and of metadata
	maxNameSize   = 1<<16 - 1
	maxNesting    = 8
)

// A reader reads the values of a header. After its first error it reads nothing more, and gives zeros.
type reader struct {
	source  *tensorfile.Source
	err     error
	scratch [256]byte
}

func (r *reader) damaged(format string, args ...any) {
	if r.err == nil {
		r.err = errs.Argumentf("its header is damaged: "+format, args...)
	}
}

// within adds to a new error what was being read.
func (r *reader) within(kind, name string) {
	if r.err != nil {
		r.err = fmt.Errorf("%s %s: %w", kind, shown(name), r.err)
	}
}

// take returns the next n bytes, which last until the next call.
func (r *reader) take(n int) (data []byte) {
	switch {
	case r.err != nil:
		return nil
	case int64(n) > maxHeaderSize-r.source.Offset():
		r.err = errs.Argumentf("its header is too large: want at most %d bytes", maxHeaderSize)
	case n > len(r.scratch):
		data, r.err = r.source.Header(n)
	default:
		data = r.scratch[:n]
		if _, r.err = io.ReadFull(r.source, data); tensorfile.Ended(r.err) {
			r.err = tensorfile.ErrHeaderCutShort
		}
	}
	if r.err != nil {
		return nil
	}
	return data
}

func (r *reader) uint32() uint32 {
	if data := r.take(4); data != nil {
		return binary.LittleEndian.Uint32(data)
	}
	return 0
}

func (r *reader) uint64() uint64 {
	if data := r.take(8); data != nil {
		return binary.LittleEndian.Uint64(data)
	}
	return 0
}

// count reads how many things follow, and refuses more than a limit.
func (r *reader) count(what, unit string, limit int) int {
	n := r.uint64()
	if n > uint64(limit) {
		r.damaged("%s claims %d %s, want at most %d", what, n, unit, limit)
		return 0
	}
	return int(n)
}

func (r *reader) name() string { return string(r.take(r.count("a name", "bytes", maxNameSize))) }

func (r *reader) string() string { return string(r.take(r.count("a string", "bytes", maxHeaderSize))) }

// The types of a metadata value that have no fixed size.
const (
	stringType = 8
	arrayType  = 9
)

// fixedTypes has the Go type of each other type of value, by its number.
var fixedTypes = map[uint32]reflect.Type{
	0: reflect.TypeFor[uint8](), 1: reflect.TypeFor[int8](), 2: reflect.TypeFor[uint16](), 3: reflect.TypeFor[int16](),
	4: reflect.TypeFor[uint32](), 5: reflect.TypeFor[int32](), 6: reflect.TypeFor[float32](), 7: reflect.TypeFor[bool](),
	10: reflect.TypeFor[uint64](), 11: reflect.TypeFor[int64](), 12: reflect.TypeFor[float64](),
}

// value reads the type of a metadata value, and then the value.
func (r *reader) value() any {
	switch kind := r.uint32(); kind {
	case stringType:
		return r.string()
	case arrayType:
		return r.array(1)
	default:
		if one := r.fixed(kind, 1); r.err == nil {
			return one.Index(0).Interface()
		}
		return nil
	}
}

func (r *reader) array(depth int) any {
	if depth > maxNesting {
		r.damaged("arrays are nested more than %d deep", maxNesting)
	}
	kind := r.uint32()
	switch n := r.count("an array", "values", maxHeaderSize); kind {
	case stringType:
		return repeat(r, n, r.string)
	case arrayType:
		return repeat(r, n, func() any { return r.array(depth + 1) })
	default:
		if values := r.fixed(kind, n); r.err == nil {
			return values.Interface()
		}
		return nil
	}
}

// repeat reads n values of 8 bytes or more. Its list grows as they arrive, since n is only a claim.
func repeat[T any](r *reader, n int, read func() T) []T {
	if left, known := r.source.Left(); known && int64(n) > left/8 && r.err == nil {
		r.err = tensorfile.ErrHeaderCutShort
	}
	values := []T{}
	for len(values) < n && r.err == nil {
		values = append(values, read())
	}
	return values
}

// fixed reads a slice of n values of a fixed size.
func (r *reader) fixed(kind uint32, n int) (values reflect.Value) {
	element := fixedTypes[kind]
	if element == nil {
		r.damaged("a value has the unknown type %d", kind)
	} else if data := r.take(n * int(element.Size())); r.err == nil {
		values = reflect.MakeSlice(reflect.SliceOf(element), n, n)
		_, r.err = binary.Decode(data, binary.LittleEndian, values.Interface())
	}
	return values
}

// cloneValue copies a value that the reader has made.
func cloneValue(value any) any {
	if nested, ok := value.([]any); ok {
		nested = slices.Clone(nested)
		for i, array := range nested {
			nested[i] = cloneValue(array)
		}
		return nested
	}
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice {
		return reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v).Interface()
	}
	return value
}
