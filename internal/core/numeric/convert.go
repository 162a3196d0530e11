package numeric

import (
	"math"
	"math/bits"
	"unsafe"

	"golang.org/x/exp/constraints"
)

// Limits returns the least and the greatest T.
func Limits[T constraints.Integer]() (least, greatest T) {
	if ^T(0) > 0 {
		return 0, ^T(0)
	}
	least = T(1) << (8*unsafe.Sizeof(least) - 1)
	return least, ^least
}

// Saturate truncates v toward zero and clamps it to T's range. NaN gives 0.
func Saturate[T constraints.Integer](v float64) T {
	least, greatest := Limits[T]()
	switch {
	case v <= float64(least):
		return least
	case v >= float64(greatest):
		return greatest
	case math.IsNaN(v):
		return 0
	}
	return T(v)
}

// OddFloat converts an integer to a float64, setting the last bit if that loses anything.
// Narrowing the result then gives what one rounding of v would.
func OddFloat[T constraints.Integer](v T) float64 {
	magnitude, sign := uint64(v), 1.0
	if v < 0 {
		magnitude, sign = -magnitude, -1
	}
	if excess := bits.Len64(magnitude) - 53; excess > 0 && magnitude<<(64-excess) != 0 {
		magnitude = (magnitude>>excess | 1) << excess
	}
	return sign * float64(magnitude)
}
