package reduce

import (
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/tensor"
)

type word = constraints.Unsigned

// An ordering turns the bits of a dtype into keys: unsigned integers that are in the order that Sort and TopK want.
type ordering[W word] struct {
	sign     W // the sign bit, if there is one
	infinity W // the bits of +Inf, if there is one
}

func orderingOf[W word](dt tensor.DType) ordering[W] {
	var o ordering[W]
	if !unsignedTypes.Has(dt) {
		o.sign = ^(^W(0) >> 1)
	}
	infinities := [...]uint64{tensor.F16: 0x7c00, tensor.BF16: 0x7f80, tensor.F32: 0xff << 23, tensor.F64: 0x7ff << 52}
	o.infinity = W(infinities[dt])
	return o
}

// key makes the two zeros equal, and every NaN equal and largest.
func (o ordering[W]) key(bits W) W {
	if o.infinity == 0 {
		return bits ^ o.sign
	}
	magnitude, negative := bits&^o.sign, -(bits >> (8*unsafe.Sizeof(bits) - 1))
	if magnitude > o.infinity {
		return ^W(0)
	}
	return o.sign + (magnitude ^ negative) - negative
}

// element undoes key. It reports false for the keys that several elements share.
func (o ordering[W]) element(key W) (bits W, exact bool) {
	if o.infinity == 0 {
		return key ^ o.sign, true
	}
	negative := key>>(8*unsafe.Sizeof(key)-1) - 1
	magnitude := (key - o.sign + negative) ^ negative
	return magnitude | o.sign&negative, magnitude-1 < o.infinity
}

// readKeys sets keys to the keys of x's elements, plus lift. It is not inlined, so that all it needs stays in registers.
//
//go:noinline
func readKeys[W word](keys []uint64, o ordering[W], x stridedRow[W], lift uint64) {
	for at := range keys {
		keys[at] = uint64(o.key(*(*W)(unsafe.Add(x.first, at*x.step)))) + lift
	}
}

// A stridedRow is one line of an array.
type stridedRow[T any] struct {
	first unsafe.Pointer
	step  int // in bytes
}

func rowOf[T any](data unsafe.Pointer, offset, stride int) stridedRow[T] {
	size := int(unsafe.Sizeof(*new(T)))
	return stridedRow[T]{unsafe.Add(data, offset*size), stride * size}
}

func (s stridedRow[T]) at(i int) *T { return (*T)(unsafe.Add(s.first, i*s.step)) }
