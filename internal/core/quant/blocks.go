package quant

import (
	"encoding/binary"
	"math"

	"github.com/tenon/tenon/internal/core/numeric"
)

// This file has the blocks of 32 elements. In those of 4 or 5 bits, byte i of the last 16
// holds element i in its low nibble, and element i+16 in its high one.

func half(b []byte) float32 { return numeric.F16To32(binary.LittleEndian.Uint16(b)) }

func putHalf(b []byte, x float32) { binary.LittleEndian.PutUint16(b, numeric.F16From32(x)) }

// nibble returns the 4 bits of element i, of the 2·len(codes) that codes holds.
func nibble(codes []byte, i int) int {
	if i < len(codes) {
		return int(codes[i] & 15)
	}
	return int(codes[i-len(codes)] >> 4)
}

// fiveBits returns the code of element i, given 32 fifth bits and then the nibbles.
func fiveBits(b []byte, i int) int { return nibble(b[4:], i) | int(b[i/8]>>(i%8)&1)<<4 }

// decodeQ4_0 reads a scale, and nibbles that are 8 too high.
func decodeQ4_0(dst []float32, b []byte) {
	scale := half(b)
	for i := range dst {
		dst[i] = scale * float32(nibble(b[2:], i)-8)
	}
}

// decodeQ4_1 reads a scale, a minimum and nibbles.
func decodeQ4_1(dst []float32, b []byte) {
	scale, least := half(b), half(b[2:])
	for i := range dst {
		dst[i] = scale*float32(nibble(b[4:], i)) + least
	}
}

// decodeQ5_0 reads a scale, and codes that are 16 too high.
func decodeQ5_0(dst []float32, b []byte) {
	scale := half(b)
	for i := range dst {
		dst[i] = scale * float32(fiveBits(b[2:], i)-16)
	}
}

// decodeQ5_1 reads a scale, a minimum and codes.
func decodeQ5_1(dst []float32, b []byte) {
	scale, least := half(b), half(b[2:])
	for i := range dst {
		dst[i] = scale*float32(fiveBits(b[4:], i)) + least
	}
}

// decodeQ8_0 reads a scale and signed bytes.
func decodeQ8_0(dst []float32, b []byte) {
	scale := half(b)
	for i := range dst {
		dst[i] = scale * float32(int8(b[2+i]))
	}
}

// The values that a nibble stands for. MXFP4's are doubled, to be integers.
var (
	IQ4Values   = [16]int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	MXFP4Values = [16]int8{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}
)

// decodeIQ4_NL reads a scale and nibbles.
func decodeIQ4_NL(dst []float32, b []byte) {
	scale := half(b)
	for i := range dst {
		dst[i] = scale * float32(IQ4Values[nibble(b[2:], i)])
	}
}

// decodeMXFP4 reads a byte e, for a scale of 2^(e-128), and nibbles. No e stands for NaN.
func decodeMXFP4(dst []float32, b []byte) {
	scale := float32(math.Ldexp(1, int(b[0])-128))
	for i := range dst {
		dst[i] = scale * float32(MXFP4Values[nibble(b[1:], i)])
	}
}

// extreme returns the first NaN, or else the first element of the greatest magnitude.
func extreme(src []float32) float32 {
	const infinity = 0x7f800000
	var at int
	var greatest uint32
	for i, x := range src {
		magnitude := math.Float32bits(x) & 0x7fffffff
		if magnitude > infinity {
			return x
		}
		if magnitude > greatest {
			at, greatest = i, magnitude
		}
	}
	return src[at]
}

func reciprocal(scale float32) float32 {
	if scale == 0 {
		return 0
	}
	return 1 / scale
}

// truncate rounds towards zero. It gives 0 for NaN and the infinities, which Go leaves to the machine.
func truncate(x float32) int32 {
	if math.Float32bits(x)&0x7f800000 == 0x7f800000 {
		return 0
	}
	return int32(x)
}

// encodeQ8_0 rounds halves away from zero. The conversions to float32 forbid a fused multiply-add.
func encodeQ8_0(b []byte, src []float32) {
	const almostHalf = 0x3effffff // with 0.5 itself, the float32 just below 0.5 would round up
	scale := math.Float32frombits(math.Float32bits(extreme(src))&0x7fffffff) / 127
	putHalf(b, scale)
	factor := reciprocal(scale)
	for i, x := range src {
		scaled := float32(x * factor)
		b[2+i] = byte(truncate(scaled + math.Float32frombits(math.Float32bits(scaled)&0x80000000|almostHalf)))
	}
}

// encodeQ4_0 gives the extreme element the code 0, which stands for -8.
func encodeQ4_0(b []byte, src []float32) {
	scale := extreme(src)
	if !math.IsNaN(float64(scale)) { // a NaN keeps its sign
		scale /= -8
	}
	putHalf(b, scale)
	factor := reciprocal(scale)
	code := func(x float32) byte { return byte(min(truncate(float32(x*factor)+8.5), 15)) }
	for i := range 16 {
		b[2+i] = code(src[i]) | code(src[i+16])<<4
	}
}
