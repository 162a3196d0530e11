package numeric

import "math"

// F16To32 widens a float16.
func F16To32(h uint16) float32 {
	sign := uint32(h&0x8000) << 16
	magnitude := uint32(h & 0x7fff)
	switch {
	case magnitude >= 0x7c00:
		return math.Float32frombits(sign | 0x7f800000 | magnitude<<13)
	case magnitude >= 0x0400:
		return math.Float32frombits(sign | (magnitude<<13 + (127-15)<<23))
	}
	return math.Float32frombits(sign | math.Float32bits(float32(magnitude)*0x1p-24))
}

// F16From32 narrows a float32 to a float16.
func F16From32(f float32) uint16 {
	bits := math.Float32bits(f)
	sign := uint16(bits>>16) & 0x8000
	magnitude := bits & 0x7fffffff
	switch {
	case magnitude > 0x7f800000:
		return sign | 0x7e00 | uint16(magnitude>>13)&0x3ff
	case magnitude >= (127+16)<<23:
		return sign | 0x7c00
	case magnitude < (127-14)<<23:
		// The ulp of 0.5 is a float16 subnormal's, so the addition does the rounding.
		return sign | uint16(math.Float32bits(math.Float32frombits(magnitude)+0.5))
	}
	return sign | uint16((magnitude-(127-15)<<23+0xfff+magnitude>>13&1)>>13)
}

// BF16To32 widens a bfloat16.
func BF16To32(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

// BF16From32 narrows a float32 to a bfloat16.
func BF16From32(f float32) uint16 {
	bits := math.Float32bits(f)
	if bits&0x7fffffff > 0x7f800000 {
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// F16From64 narrows a float64 to a float16.
func F16From64(f float64) uint16 { return F16From32(RoundToOdd(f)) }

// BF16From64 narrows a float64 to a bfloat16.
func BF16From64(f float64) uint16 { return BF16From32(RoundToOdd(f)) }

// RoundToOdd narrows f, setting the last bit if that loses anything.
// Narrowing the result further then gives what one rounding of f would.
func RoundToOdd(f float64) float32 {
	nearest := float32(f)
	if float64(nearest) == f || math.IsNaN(f) {
		return nearest
	}
	bits := math.Float32bits(nearest)
	if math.Abs(float64(nearest)) > math.Abs(f) {
		bits--
	}
	return math.Float32frombits(bits | 1)
}
