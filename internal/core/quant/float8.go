package quant

import "math"

// A float8 describes a sign bit, an exponent and a fraction in one byte.
type float8 struct {
	fractionBits, bias uint32
	greatest           byte // the finite code of the greatest magnitude
	infinity, nan      byte // what those become
}

var (
	e4m3 = float8{fractionBits: 3, bias: 7, greatest: 0x7e, infinity: 0x7f, nan: 0x7f}
	e5m2 = float8{fractionBits: 2, bias: 15, greatest: 0x7b, infinity: 0x7c, nan: 0x7e}
)

// subnormalExponent is the float32 exponent field of the step between subnormals.
func (f float8) subnormalExponent() uint32 { return 127 + 1 - f.bias - f.fractionBits }

func (f float8) decode(dst []float32, src []byte) {
	step := math.Float32frombits(f.subnormalExponent() << 23)
	for i, code := range src {
		var bits uint32
		switch magnitude := code & 0x7f; {
		case magnitude>>f.fractionBits == 0:
			bits = math.Float32bits(float32(magnitude) * step)
		case magnitude <= f.greatest:
			bits = uint32(magnitude)<<(23-f.fractionBits) + (127-f.bias)<<23
		case magnitude == f.infinity && f.infinity != f.nan:
			bits = 0x7f800000
		default:
			bits = 0x7fc00000
		}
		dst[i] = math.Float32frombits(uint32(code&0x80)<<24 | bits)
	}
}

// encode rounds to nearest, ties to even. Finite values saturate.
func (f float8) encode(dst []byte, src []float32) {
	dropped, leastNormal := (23-f.fractionBits)&31, (127+1-f.bias)<<23
	offset := 1<<(dropped-1) - 1 - (127-f.bias)<<23
	// The ulp of this number is the step between subnormals, so adding it does the rounding.
	rounder := math.Float32frombits((f.subnormalExponent() + 23) << 23)
	for i, x := range src {
		bits := math.Float32bits(x)
		magnitude := bits & 0x7fffffff
		code := byte(min((magnitude+offset+magnitude>>dropped&1)>>dropped, uint32(f.greatest)))
		if subnormal := byte(math.Float32bits(math.Float32frombits(magnitude) + rounder)); magnitude < leastNormal {
			code = subnormal
		}
		if magnitude >= 0x7f800000 {
			if code = f.nan; magnitude == 0x7f800000 {
				code = f.infinity
			}
		}
		dst[i] = byte(bits>>24)&0x80 | code
	}
}
