package elementwise

import (
	"math"
	"unsafe"

	"golang.org/x/exp/constraints"
)

// These are the helpers of fallback.go. Each is small enough to inline.

func elements[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func signBit[T constraints.Unsigned](T) T { return ^(^T(0) >> 1) }

func sign[T constraints.Signed | constraints.Float](a T) T {
	return choose(a > 0, 1, choose(a < 0, -1, a))
}

func asComplex(bits uint64) complex64 {
	return complex(math.Float32frombits(uint32(bits)), math.Float32frombits(uint32(bits>>32)))
}
