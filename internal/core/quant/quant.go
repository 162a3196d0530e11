// Package quant is the table of the packed formats: float8, and GGUF's blocks. Their dtypes, the GGUF reader,
// the reference kernels and the tests all read it. Its plain Go conversions define what tuned kernels must give.
package quant

import "github.com/tenon/tenon/internal/core/numeric"

// A Format says how a block of elements is stored. A float8 is a block of one.
type Format struct {
	Name     string
	BlockLen int // elements in a block, a power of two
	Size     int // bytes in a block
	GGUF     int // the number of the type in a GGUF file, or NotInGGUF

	// Scales lists where in a block its float16 scales and minimums are, in bytes.
	Scales []int

	decode func(dst []float32, block []byte)
	encode func(block []byte, src []float32) // nil if nothing quantizes to the format
}

// NotInGGUF is the GGUF number of a format that those files cannot hold.
const NotInGGUF = -1

// The number of each format, which is its tensor.DType.
const (
	F8E4M3 = First + iota
	F8E5M2
	Q4_0
	Q4_1
	Q5_0
	Q5_1
	Q8_0
	IQ4_NL
	MXFP4
	Q2_K
	Q3_K
	Q4_K
	Q5_K
	Q6_K
	End // one past the last

	First      = 16
	FirstBlock = Q4_0 // those from here on have more than one element in a block
)

var formats = [End]Format{
	F8E4M3: {"float8_e4m3fn", 1, 1, NotInGGUF, nil, e4m3.decode, e4m3.encode},
	F8E5M2: {"float8_e5m2", 1, 1, NotInGGUF, nil, e5m2.decode, e5m2.encode},
	Q4_0:   {"q4_0", 32, 18, 2, []int{0}, decodeQ4_0, encodeQ4_0},
	Q4_1:   {"q4_1", 32, 20, 3, []int{0, 2}, decodeQ4_1, nil},
	Q5_0:   {"q5_0", 32, 22, 6, []int{0}, decodeQ5_0, nil},
	Q5_1:   {"q5_1", 32, 24, 7, []int{0, 2}, decodeQ5_1, nil},
	Q8_0:   {"q8_0", 32, 34, 8, []int{0}, decodeQ8_0, encodeQ8_0},
	IQ4_NL: {"iq4_nl", 32, 18, 20, []int{0}, decodeIQ4_NL, nil},
	MXFP4:  {"mxfp4", 32, 17, 39, nil, decodeMXFP4, nil},
	Q2_K:   {"q2_k", 256, 84, 10, []int{80, 82}, decodeQ2_K, nil},
	Q3_K:   {"q3_k", 256, 110, 11, []int{108}, decodeQ3_K, nil},
	Q4_K:   {"q4_k", 256, 144, 12, []int{0, 2}, decodeQ4_K, nil},
	Q5_K:   {"q5_k", 256, 176, 13, []int{0, 2}, decodeQ5_K, nil},
	Q6_K:   {"q6_k", 256, 210, 14, []int{208}, decodeQ6_K, nil},
}

// MaxBlockLen is the most elements in a block. Every format's BlockLen divides it.
const MaxBlockLen = 256

// Of returns the format of a dtype, or nil if that is not packed.
func Of[D ~uint8](dtype D) *Format {
	if dtype < First || dtype >= End {
		return nil
	}
	return &formats[dtype]
}

// Bytes returns the size of n elements, which are a whole number of blocks.
func (f *Format) Bytes(n int) int { return n / f.BlockLen * f.Size }

// Dequantize fills dst, a whole number of blocks, from the start of src. Only the subtraction or addition
// of a minimum rounds, so a kernel gets the same bits with or without fused multiply-adds.
func (f *Format) Dequantize(dst []float32, src []byte) {
	if f.BlockLen == 1 {
		f.decode(dst, src[:len(dst)])
		return
	}
	for ; len(dst) > 0; dst, src = dst[f.BlockLen:], src[f.Size:] {
		f.decode(dst[:f.BlockLen], src[:f.Size])
	}
}

// CanQuantize reports whether f has [Format.Quantize].
func (f *Format) CanQuantize() bool { return f.encode != nil }

// Quantize writes src, a whole number of blocks, to the start of dst.
func (f *Format) Quantize(dst []byte, src []float32) {
	if f.BlockLen == 1 {
		f.encode(dst[:len(src)], src)
		return
	}
	for ; len(src) > 0; dst, src = dst[f.Size:], src[f.BlockLen:] {
		f.encode(dst[:f.Size], src[:f.BlockLen])
	}
}

// Narrow returns what Quantize is given for a float64. A float8 is rounded only once,
// and blocks are made from the nearest float32, as the gguf Python package makes them.
func (f *Format) Narrow(x float64) float32 {
	if f.BlockLen == 1 {
		return numeric.RoundToOdd(x)
	}
	return float32(x)
}
