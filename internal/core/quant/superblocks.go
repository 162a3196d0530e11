package quant

// This file has the k-quants: 256 elements in groups of 16 or 32. Each group has
// a small integer scale, and perhaps a minimum, which a float16 of the block multiplies.

// twoBits returns the pair of bits of element i. Each 32 bytes hold 128 elements, as four planes from the low bits up.
func twoBits(b []byte, i int) int { return int(b[i/128*32+i%32] >> (i % 128 / 32 * 2) & 3) }

// oneBit returns the bit of element i, from 32 bytes that are eight planes.
func oneBit(b []byte, i int) int { return int(b[i%32] >> (i / 32) & 1) }

// decodeQ2_K reads 16 bytes with a group's scale in the low nibble and its minimum in the high,
// 64 of codes, and the factors of the scales and the minimums.
func decodeQ2_K(dst []float32, b []byte) {
	scale, least := half(b[80:]), half(b[82:])
	for i := range dst {
		group := b[i/16]
		dst[i] = scale*float32(group&15)*float32(twoBits(b[16:], i)) - least*float32(group>>4)
	}
}

// decodeQ3_K reads 32 bytes of high bits, 64 of low bits, 12 of scales, and their factor.
// Codes are 4 too high, and scales 32. A scale is a nibble of the first 8 bytes, under two bits of the other 4.
func decodeQ3_K(dst []float32, b []byte) {
	factor := half(b[108:])
	for group := range 16 {
		scale := factor * float32(nibble(b[96:104], group)|int(b[104+group%4]>>(group/4*2)&3)<<4-32)
		for i := 16 * group; i < 16*group+16; i++ {
			dst[i] = scale * float32(twoBits(b[32:], i)|oneBit(b, i)<<2-4)
		}
	}
}

// scaleAndMinimum reads the start of a q4_k or q5_k block: the two factors, and 6 bits of each for 8 groups.
// The first four groups have the low bits of 4 bytes of scales and 4 of minimums.
// The others have the top bits of those, over the nibbles of 4 more.
func scaleAndMinimum(b []byte, group int) (scale, least float32) {
	ofScale, ofLeast := b[4+group%4], b[8+group%4]
	if nibbles := b[12+group%4]; group >= 4 {
		ofScale, ofLeast = ofScale>>6<<4|nibbles&15, ofLeast>>6<<4|nibbles>>4
	}
	return half(b) * float32(ofScale&63), half(b[2:]) * float32(ofLeast&63)
}

// decodeQ4_K reads 16 bytes of scales, and then 32 bytes for each two groups.
func decodeQ4_K(dst []float32, b []byte) {
	for group := range 8 {
		scale, least := scaleAndMinimum(b, group)
		for i := 32 * group; i < 32*group+32; i++ {
			dst[i] = scale*float32(nibble(b[16+i/64*32:][:32], i%64)) - least
		}
	}
}

// decodeQ5_K reads what decodeQ4_K does, with 32 bytes of fifth bits after the scales.
func decodeQ5_K(dst []float32, b []byte) {
	for group := range 8 {
		scale, least := scaleAndMinimum(b, group)
		for i := 32 * group; i < 32*group+32; i++ {
			dst[i] = scale*float32(nibble(b[48+i/64*32:][:32], i%64)|oneBit(b[16:], i)<<4) - least
		}
	}
}

// decodeQ6_K reads 64 bytes of nibbles for each half, 64 of high bits, 16 signed scales, and their factor.
// Codes are 32 too high.
func decodeQ6_K(dst []float32, b []byte) {
	factor := half(b[208:])
	for i := range dst {
		code := nibble(b[i/128*64:][:64], i%128) | twoBits(b[128:], i)<<4
		dst[i] = factor * float32(int8(b[192+i/16])) * float32(code-32)
	}
}
