package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// A piece is 16 neighbouring weights of a block. In every format, each of their bits comes from 16 neighbouring bytes,
// or from one 32-bit word.
const piece = 16

// A field is some bits of a byte, and their place in a code.
type field struct {
	at, shift, bits int // the byte, its first bit and their number
	to              int
}

// A format says how to get a block's weights, each of which is scale·(code - zero) + minSign·minimum.
type format struct {
	name           string // of its dtype
	blockLen, size int
	group          int // the weights that share a scale and a minimum

	fields    func(p int) []field // for the first weight of piece p; the others have the bytes that follow
	fifthBits int                 // where a word has a bit for each weight, or 0
	values    *[16]int8           // what the codes stand for, if not themselves
	zero      int
	signed    bool
	paired    bool // groups 2i and 2i+1 share their bytes

	factors func(s *step) (scales, minimums []vec.Vec)
	minSign int

	hot bool // whether it is common enough to have FloatDots, and Dots for several rows
}

var formats = []format{
	{name: "Q4_0", blockLen: 32, size: 18, group: 32, fields: nibblesAt(2), zero: 8, factors: halfScale, hot: true},
	{name: "Q4_1", blockLen: 32, size: 20, group: 32, fields: nibblesAt(4), factors: halfScaleAndMinimum, minSign: 1},
	{name: "Q5_0", blockLen: 32, size: 22, group: 32, fields: nibblesAt(6), fifthBits: 2, zero: 16, factors: halfScale, hot: true},
	{name: "Q5_1", blockLen: 32, size: 24, group: 32, fields: nibblesAt(8), fifthBits: 4, factors: halfScaleAndMinimum, minSign: 1},
	{name: "Q8_0", blockLen: 32, size: 34, group: 32, signed: true, factors: halfScale, hot: true,
		fields: func(p int) []field { return []field{{2 + p*piece, 0, 8, 0}} }},
	{name: "IQ4_NL", blockLen: 32, size: 18, group: 32, fields: nibblesAt(2), signed: true, factors: halfScale,
		values: &[16]int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}},
	{name: "MXFP4", blockLen: 32, size: 17, group: 32, fields: nibblesAt(1), signed: true, factors: powerOfTwo,
		values: &[16]int8{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}},
	{name: "Q2_K", blockLen: 256, size: 84, group: 16, factors: factorsQ2, minSign: -1,
		fields: func(p int) []field { return []field{twoBits(16, p, 0)} }},
	{name: "Q3_K", blockLen: 256, size: 110, group: 16, zero: 4, factors: factorsQ3,
		fields: func(p int) []field { return []field{twoBits(32, p, 0), oneBit(0, p, 2)} }},
	{name: "Q4_K", blockLen: 256, size: 144, group: 32, paired: true, factors: factorsQ4, minSign: -1, hot: true,
		fields: func(p int) []field { return []field{nibble(16, p, 2)} }},
	{name: "Q5_K", blockLen: 256, size: 176, group: 32, paired: true, factors: factorsQ4, minSign: -1, hot: true,
		fields: func(p int) []field { return []field{nibble(48, p, 2), oneBit(16, p, 4)} }},
	{name: "Q6_K", blockLen: 256, size: 210, group: 16, zero: 32, factors: factorsQ6, hot: true,
		fields: func(p int) []field { return []field{nibble(0, p, 4), twoBits(128, p, 4)} }},
}

// nibble is for runs of pieces in low nibbles, each followed by a run in the high nibbles of the same bytes.
func nibble(at, p, run int) field {
	return field{at + (p/(2*run)*run+p%run)*piece, p / run % 2 * 4, 4, 0}
}

func nibblesAt(at int) func(int) []field {
	return func(p int) []field { return []field{nibble(at, p, 1)} }
}

// twoBits and oneBit are for 32 bytes that hold four or eight planes.
func twoBits(at, p, to int) field { return field{at + (p/8*2+p%2)*piece, p % 8 / 2 * 2, 2, to} }
func oneBit(at, p, to int) field  { return field{at + p%2*piece, p / 2, 1, to} }

func halfScale(s *step) (scales, minimums []vec.Vec) { return s.halves(0), nil }

func halfScaleAndMinimum(s *step) (scales, minimums []vec.Vec) { return s.halves(0), s.halves(2) }

// powerOfTwo gives 2^(e-128). The second term is the larger only for the two subnormals.
func powerOfTwo(s *step) (scales, minimums []vec.Vec) {
	one := s.Const(vec.I32, 1)
	e := s.And(s.LoadLanes(vec.U8, s.blocks, s.inEachBlock(0), 4).As(vec.I32), s.Const(vec.I32, 0xff))
	return []vec.Vec{s.Max(s.Shl(s.Sub(e, one), 23), s.Shl(s.Add(e, one), 21)).As(vec.F32)}, nil
}

func factorsQ2(s *step) (scales, minimums []vec.Vec) {
	both := func(group int) vec.Vec {
		return s.LoadAs(vec.I32, vec.U8, s.blocks.At(group), vec.Whole(s.factorLanes()))
	}
	return s.timesHalf(80, func(group int) vec.Vec { return s.And(both(group), s.Const(vec.I32, 15)) }),
		s.timesHalf(82, func(group int) vec.Vec { return s.Shr(both(group), 4) })
}

func factorsQ3(s *step) (scales, minimums []vec.Vec) {
	const start = 110 - piece
	integers := s.smallIntegers(start, func(i int) [2]field { return [2]field{{96 + i%8, i / 8 * 4, 4, 0}, {104 + i%4, i / 4 * 2, 2, 4}} })
	return s.timesHalf(108, func(group int) vec.Vec { return s.Sub(integers(group), s.Const(vec.I32, 32)) }), nil
}

// factorsQ4 unpacks 8 scales and then 8 minimums.
func factorsQ4(s *step) (scales, minimums []vec.Vec) {
	integers := s.smallIntegers(0, func(i int) [2]field {
		own := 4 + i/8*4 + i%4
		if i%8 < 4 {
			return [2]field{{own, 0, 6, 0}, {own, 6, 0, 4}}
		}
		return [2]field{{12 + i%4, i / 8 * 4, 4, 0}, {own, 6, 2, 4}}
	})
	return s.timesHalf(0, integers), s.timesHalf(2, func(group int) vec.Vec { return integers(8 + group) })
}

func factorsQ6(s *step) (scales, minimums []vec.Vec) {
	return s.timesHalf(208, func(group int) vec.Vec {
		return s.LoadAs(vec.I32, vec.I8, s.blocks.At(192+group), vec.Whole(s.factorLanes()))
	}), nil
}
