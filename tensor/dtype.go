package tensor

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/quant"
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

// The packed dtypes, which are for storage: few ops take them. The float8 ones are PyTorch's float8_e4m3fn and
// float8_e5m2. The others are GGUF's blocks, of 32 elements or for the _K ones 256, which run along the last axis.
const (
	F8E4M3 DType = quant.F8E4M3
	F8E5M2 DType = quant.F8E5M2
	Q4_0   DType = quant.Q4_0
	Q4_1   DType = quant.Q4_1
	Q5_0   DType = quant.Q5_0
	Q5_1   DType = quant.Q5_1
	Q8_0   DType = quant.Q8_0
	IQ4_NL DType = quant.IQ4_NL
	MXFP4  DType = quant.MXFP4
	Q2_K   DType = quant.Q2_K
	Q3_K   DType = quant.Q3_K
	Q4_K   DType = quant.Q4_K
	Q5_K   DType = quant.Q5_K
	Q6_K   DType = quant.Q6_K
)

var dtypes = [quant.First]struct {
	name string
	size int
}{
	Bool: {"bool", 1},
	I8:   {"int8", 1}, I16: {"int16", 2}, I32: {"int32", 4}, I64: {"int64", 8},
	U8: {"uint8", 1}, U16: {"uint16", 2}, U32: {"uint32", 4}, U64: {"uint64", 8},
	F16: {"float16", 2}, BF16: {"bfloat16", 2}, F32: {"float32", 4}, F64: {"float64", 8},
	C64: {"complex64", 8}, C128: {"complex128", 16},
}

// ParseDType returns the dtype with one of NumPy's names, such as "float32", or with "bfloat16",
// "float8_e4m3fn", "float8_e5m2", or the name of a block format in lower case, such as "q4_k".
func ParseDType(name string) (DType, error) {
	for _, dt := range validTypes.List() {
		if dt.String() == name {
			return dt, nil
		}
	}
	return 0, errs.Argumentf("tensor: unknown dtype %q, want one of %v", name, validTypes)
}

// String returns the name that [ParseDType] takes.
func (dt DType) String() string {
	if format := quant.Of(dt); format != nil {
		return format.Name
	}
	if !AllTypes.Has(dt) {
		return fmt.Sprintf("DType(%d)", uint8(dt))
	}
	return dtypes[dt].name
}

// Size returns the bytes in one block, which for most dtypes is one element. It is 0 if dt is not valid.
func (dt DType) Size() int {
	if int(dt) < len(dtypes) {
		return dtypes[dt].size
	}
	if format := quant.Of(dt); format != nil {
		return format.Size
	}
	return 0
}

// BlockLen returns the elements in one block: 32 or 256 for the [BlockTypes], and otherwise 1.
func (dt DType) BlockLen() int {
	if format := quant.Of(dt); format != nil {
		return format.BlockLen
	}
	return 1
}

// alignment is what Go requires of an element's address, at the most.
func (dt DType) alignment() int {
	if ComplexTypes.Has(dt) {
		return dt.Size() / 2
	}
	if BlockTypes.Has(dt) {
		return 2 - dt.Size()%2 // for its float16 scales
	}
	return dt.Size()
}

// alignmentOn is alignment for any device. Off the host, it is the greatest power of two that divides the size.
func (dt DType) alignmentOn(host bool) int {
	if host {
		return dt.alignment()
	}
	return dt.Size() & -dt.Size()
}

// A TypeSet is a set of dtypes. Combine sets with | and &^.
type TypeSet uint64

// The usual sets of dtypes. AllTypes has those that Go has a type for, and so none of the PackedTypes.
const (
	IntTypes     TypeSet = 1<<I8 | 1<<I16 | 1<<I32 | 1<<I64 | 1<<U8 | 1<<U16 | 1<<U32 | 1<<U64
	IndexTypes   TypeSet = 1<<I32 | 1<<I64
	FloatTypes   TypeSet = 1<<F16 | 1<<BF16 | 1<<F32 | 1<<F64
	ComplexTypes TypeSet = 1<<C64 | 1<<C128
	RealTypes            = IntTypes | FloatTypes
	NumberTypes          = RealTypes | ComplexTypes
	AllTypes             = NumberTypes | 1<<Bool

	BlockTypes  TypeSet = 1<<quant.End - 1<<quant.FirstBlock
	PackedTypes         = 1<<F8E4M3 | 1<<F8E5M2 | BlockTypes

	validTypes = AllTypes | PackedTypes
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
	for dt := Bool; dt < quant.End; dt++ {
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

// Element is the Go type of any dtype that is not packed.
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
