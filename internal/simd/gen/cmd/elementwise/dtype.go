package main

import (
	"slices"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// A dtype says how elements are stored, and how they are read into the type that ops compute in and written back.
type dtype struct {
	name        string // of its constant in package tensor
	goType      string // in memory
	read, write string // Go expressions, with %s for the value
	size        int
	stored      vec.Type // of an element, or of each part of a complex one
}

func plain(goType string, t vec.Type) dtype {
	return dtype{t.String(), goType, "%s", "%s", t.Size(), t}
}

var (
	i8, i16, i32, i64 = plain("int8", vec.I8), plain("int16", vec.I16), plain("int32", vec.I32), plain("int64", vec.I64)
	u8, u16, u32, u64 = plain("uint8", vec.U8), plain("uint16", vec.U16), plain("uint32", vec.U32), plain("uint64", vec.U64)
	f32, f64          = plain("float32", vec.F32), plain("float64", vec.F64)

	f16     = dtype{"F16", "uint16", "numeric.F16To32(%s)", "numeric.F16From32(%s)", 2, vec.F16}
	bf16    = dtype{"BF16", "uint16", "numeric.BF16To32(%s)", "numeric.BF16From32(%s)", 2, vec.BF16}
	boolean = dtype{"Bool", "uint8", "%s != 0", "bit(%s)", 1, vec.U8}
	c64     = dtype{"C64", "complex64", "%s", "%s", 8, vec.F32}
	c128    = dtype{"C128", "complex128", "%s", "%s", 16, vec.F64}

	signed    = of(i8, i16, i32, i64)
	unsigned  = of(u8, u16, u32, u64)
	halves    = of(f16, bf16)
	singles   = of(f16, bf16, f32) // computed in float32
	complexes = of(c64, c128)
	ints      = slices.Concat(signed, unsigned)
	floats    = slices.Concat(singles, of(f64))
	reals     = slices.Concat(ints, floats)
)

func of(members ...dtype) []dtype { return members }

func (d dtype) in(set []dtype) bool { return slices.Contains(set, d) }

// lane returns the type in which d is computed.
func (d dtype) lane() vec.Type {
	if d.in(halves) {
		return vec.F32
	}
	return d.stored
}

// bits returns the unsigned integer type of d's size.
func (d dtype) bits() dtype {
	return unsigned[slices.IndexFunc(unsigned, func(u dtype) bool { return u.size == d.size })]
}
