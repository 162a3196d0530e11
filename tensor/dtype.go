package tensor

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/numeric"
)

// A DType is the type of a tensor's elements. The zero DType is not valid.
type DType uint8

// The dtypes. C64 and C128 are Go's complex64 and complex128.
const (
	Bool DType = iota + 1
	I8
	I16
	I32
	I64
	U8
	U16
	U32
	U64
	F16
	BF16
	F32
	F64
	C64
	C128
)

var dtypes = [...]struct {
	name string
	size int
}{
	Bool: {"bool", 1},
	I8:   {"int8", 1}, I16: {"int16", 2}, I32: {"int32", 4}, I64: {"int64", 8},
	U8: {"uint8", 1}, U16: {"uint16", 2}, U32: {"uint32", 4}, U64: {"uint64", 8},
	F16: {"float16", 2}, BF16: {"bfloat16", 2}, F32: {"float32", 4}, F64: {"float64", 8},
	C64: {"complex64", 8}, C128: {"complex128", 16},
}

// ParseDType returns the dtype with one of NumPy's names, such as "float32", or "bfloat16".
func ParseDType(name string) (DType, error) {
	for _, dt := range AllTypes.List() {
		if dtypes[dt].name == name {
			return dt, nil
		}
	}
	return 0, errs.Argumentf("tensor: unknown dtype %q, want one of %v", name, AllTypes)
}

// String returns the name that [ParseDType] takes.
func (dt DType) String() string {
	if !AllTypes.Has(dt) {
		return fmt.Sprintf("DType(%d)", uint8(dt))
	}
	return dtypes[dt].name
}

// Size returns the bytes in one element, or 0 if dt is not valid.
func (dt DType) Size() int {
	if int(dt) >= len(dtypes) {
		return 0
	}
	return dtypes[dt].size
}

// alignment is what Go requires of an element's address, at the most.
func (dt DType) alignment() int {
	if ComplexTypes.Has(dt) {
		return dt.Size() / 2
	}
	return dt.Size()
}

// A TypeSet is a set of dtypes. Combine sets with | and &^.
type TypeSet uint64

// The usual sets of dtypes.
const (
	IntTypes     TypeSet = 1<<I8 | 1<<I16 | 1<<I32 | 1<<I64 | 1<<U8 | 1<<U16 | 1<<U32 | 1<<U64
	IndexTypes   TypeSet = 1<<I32 | 1<<I64
	FloatTypes   TypeSet = 1<<F16 | 1<<BF16 | 1<<F32 | 1<<F64
	ComplexTypes TypeSet = 1<<C64 | 1<<C128
	RealTypes            = IntTypes | FloatTypes
	NumberTypes          = RealTypes | ComplexTypes
	AllTypes             = NumberTypes | 1<<Bool
)

// SetOf returns the set of the given dtypes.
func SetOf(members ...DType) TypeSet {
	var set TypeSet
	for _, dt := range members {
		set |= 1 << dt
	}
	return set
}

// Has reports whether dt is in s.
func (s TypeSet) Has(dt DType) bool { return s>>dt&1 != 0 }

// List returns the members of s, in the order of their constants.
func (s TypeSet) List() []DType {
	var members []DType
	for dt := Bool; int(dt) < len(dtypes); dt++ {
		if s.Has(dt) {
			members = append(members, dt)
		}
	}
	return members
}

// String lists the members' names.
func (s TypeSet) String() string {
	var names []string
	for _, dt := range s.List() {
		names = append(names, dt.String())
	}
	return strings.Join(names, ", ")
}

// Float16 holds the bits of an IEEE 754 half-precision number.
type Float16 uint16

// NewFloat16 rounds v to the nearest Float16, ties to even.
func NewFloat16(v float64) Float16 { return Float16(numeric.F16From64(v)) }

// Float32 returns h's value, exactly.
func (h Float16) Float32() float32 { return numeric.F16To32(uint16(h)) }

// BFloat16 holds the upper 16 bits of a float32.
type BFloat16 uint16

// NewBFloat16 rounds v to the nearest BFloat16, ties to even.
func NewBFloat16(v float64) BFloat16 { return BFloat16(numeric.BF16From64(v)) }

// Float32 returns h's value, exactly.
func (h BFloat16) Float32() float32 { return numeric.BF16To32(uint16(h)) }

// Element is the Go type of any dtype.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		Float16 | BFloat16 | float32 | float64 | complex64 | complex128
}

// DTypeOf returns the dtype whose elements are of type T.
func DTypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *int8:
		return I8
	case *int16:
		return I16
	case *int32:
		return I32
	case *int64:
		return I64
	case *uint8:
		return U8
	case *uint16:
		return U16
	case *uint32:
		return U32
	case *uint64:
		return U64
	case *Float16:
		return F16
	case *BFloat16:
		return BF16
	case *float32:
		return F32
	case *float64:
		return F64
	case *complex64:
		return C64
	}
	return C128
}
