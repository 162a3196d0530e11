package quant

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"testing"
)

// noise returns bytes of a linear congruential generator.
func noise(n int) []byte {
	data, state := make([]byte, n), uint32(1)
	for i := range data {
		state = state*1664525 + 1013904223
		data[i] = byte(state >> 24)
	}
	return data
}

// The checksums are of what the Python packages gguf and ml_dtypes give for the same input, with each NaN set to 0.
func TestDequantizeAgreesWithPython(t *testing.T) {
	sums := [End]uint32{
		F8E4M3: 0x483aeb02, F8E5M2: 0x64dde618, Q4_0: 0x55b6e98f, Q4_1: 0x1b020968, Q5_0: 0xebbaca99, Q5_1: 0x38dd48ae, Q8_0: 0xc253dc25,
		IQ4_NL: 0x4564aab5, MXFP4: 0x986b26a2, Q2_K: 0x3b84cc4a, Q3_K: 0x769b64c7, Q4_K: 0x36b5ec22, Q5_K: 0xe35280f3, Q6_K: 0xa0586fd7,
	}
	for dt := uint8(First); dt < End; dt++ {
		f := Of(dt)
		values := make([]float32, 4096*f.BlockLen)
		f.Dequantize(values, noise(4096*f.Size))
		for i, v := range values {
			if math.IsNaN(float64(v)) {
				values[i] = 0
			}
		}
		data, _ := binary.Append(nil, binary.LittleEndian, values) // a slice of floats has a fixed size
		if got := crc32.ChecksumIEEE(data); got != sums[dt] {
			t.Errorf("%s has the checksum %#x, want %#x", f.Name, got, sums[dt])
		}
	}
}

// The input is every finite bfloat16, which has each tie of a float8 and blocks whose scale overflows, and then noise.
func TestQuantizeAgreesWithPython(t *testing.T) {
	values := make([]float32, 2<<16)
	for i, data := 0, noise(2<<16); i < 1<<16; i++ {
		if i&0x7f80 != 0x7f80 {
			values[i] = math.Float32frombits(uint32(i) << 16)
		}
		values[1<<16+i] = float32(int16(binary.LittleEndian.Uint16(data[2*i:]))) / 7
	}
	for dt, want := range map[uint8]uint32{Q8_0: 0xd5ef367b, Q4_0: 0x05630c2c, F8E4M3: 0x17f8718c, F8E5M2: 0x24fccfe3} {
		f := Of(dt)
		data := make([]byte, f.Bytes(len(values)))
		f.Quantize(data, values)
		if got := crc32.ChecksumIEEE(data); got != want {
			t.Errorf("%s has the checksum %#x, want %#x", f.Name, got, want)
		}
	}
}

func TestFloat8AtItsEnds(t *testing.T) {
	inf := math.Inf(1)
	// The last two lie just above a tie, which rounding to the nearest float32 first would hide.
	inputs := []float64{1e300, -1e300, inf, -inf, math.NaN(), 1.0625 + 1e-12, 1.125 + 1e-12}
	for dt, want := range map[uint8][]byte{F8E4M3: {0x7e, 0xfe, 0x7f, 0xff, 0x7f, 0x39, 0x39}, F8E5M2: {0x7b, 0xfb, 0x7c, 0xfc, 0x7e, 0x3c, 0x3d}} {
		f, got := Of(dt), make([]byte, len(inputs))
		for i, x := range inputs {
			f.Quantize(got[i:], []float32{f.Narrow(x)})
		}
		if !bytes.Equal(got, want) {
			t.Errorf("%s gives %x, want %x", f.Name, got, want)
		}
	}
}

func TestANaNSpoilsItsBlock(t *testing.T) {
	for _, f := range []*Format{Of[uint8](Q8_0), Of[uint8](Q4_0)} {
		values, block := slices.Repeat([]float32{1}, 32), make([]byte, f.Size)
		values[20] = float32(math.NaN())
		f.Quantize(block, values)
		if f.Dequantize(values, block); !math.IsNaN(float64(values[20])) {
			t.Errorf("%s turns NaN into %v", f.Name, values[20])
		}
	}
}
