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

func floorDiv[T constraints.Signed](a, b T) T {
	return a/b - choose[T](a%b != 0 && a^b < 0, 1, 0)
}

func power[T constraints.Unsigned](a, b T) T {
	result := T(1)
	for ; b != 0; a, b = a*a, b>>1 {
		result *= choose(b&1 != 0, a, 1)
	}
	return result
}

func asComplex(bits uint64) complex64 {
	return complex(math.Float32frombits(uint32(bits)), math.Float32frombits(uint32(bits>>32)))
}

func rampGeneric(dst, terms unsafe.Pointer, n int) {
	t := (*[3]float64)(terms)
	for i, out := 0, elements[float64](dst, n); i < n; i++ {
		out[i] = math.FMA(t[2]+float64(i), t[1], t[0])
	}
}
