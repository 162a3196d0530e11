package main

import (
	"fmt"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// stepLen returns the weights that one iteration of a loop unpacks: four small blocks, or a large one.
func (f *format) stepLen() int   { return max(128, f.blockLen) }
func (f *format) stepBytes() int { return f.stepLen() / f.blockLen * f.size }
func (f *format) groups() int    { return f.stepLen() / f.group }

// A bundle is a group for each 16-byte part of a register. Its codes are a register for each piece of those groups.
type bundle []int

// bundles returns those of a step, in the order that they are unpacked.
func (f *format) bundles(tier vec.Tier) (all []bundle) {
	parts := tier.Bytes() / piece
	for i := range f.groups() / parts {
		var b bundle
		for j := range parts {
			if f.paired { // all the parts then need the same shift
				b = append(b, i/2*2*parts+2*j+i%2)
			} else {
				b = append(b, i*parts+j)
			}
		}
		all = append(all, b)
	}
	return all
}

// pieces returns those in each register of a bundle.
func (f *format) pieces(b bundle) [][]int {
	registers := make([][]int, f.group/piece)
	for i := range registers {
		for _, group := range b {
			registers[i] = append(registers[i], group*len(registers)+i)
		}
	}
	return registers
}

// A step emits the unpacking of stepLen weights.
type step struct {
	*vec.Func
	*format
	blocks vec.Int
	loaded map[string]vec.Vec
}

func newStep(f *vec.Func, format *format, blocks vec.Int) *step {
	return &step{f, format, blocks, map[string]vec.Vec{}}
}

// once returns what was already loaded from some offsets, or else loads it.
func (s *step) once(offsets []int, load func() vec.Vec) vec.Vec {
	key := fmt.Sprint(offsets)
	if _, ok := s.loaded[key]; !ok {
		s.loaded[key] = load()
	}
	return s.loaded[key]
}

// load returns 16 bytes from each offset.
func (s *step) load(offsets []int) vec.Vec {
	return s.once(offsets, func() vec.Vec {
		if !s.paired || len(offsets) != 4 || offsets[1] != offsets[0]+2*piece {
			return s.LoadParts(vec.U8, s.blocks, offsets)
		}
		odd := (offsets[0] - s.fields(0)[0].at) / piece
		whole := func(at int) vec.Vec { return s.load([]int{at, at + piece, at + 2*piece, at + 3*piece}) }
		return s.PickParts(whole(offsets[0]-odd*piece), whole(offsets[2]-odd*piece), [4]int{odd, odd + 2, odd, odd + 2})
	})
}

func (s *step) bytes(value func(i int) int) vec.Vec {
	return s.Table(vec.U8, func(i int) uint64 { return uint64(value(i)) })
}

func (s *step) splat(value int) vec.Vec { return s.Bits(vec.U8, uint64(value)) }

// place shifts a field of each byte to its place, and returns the mask of its bits. Each four bytes must move alike.
func (s *step) place(v vec.Vec, of func(i int) field) (shifted, mask vec.Vec) {
	left, right := false, false
	for i := range s.Bytes() {
		left, right = left || of(i).to > of(i).shift, right || of(i).to < of(i).shift
	}
	if left && right {
		v = s.ShiftEach(s.ShiftEach(v, func(word int) int { return -of(4 * word).shift }), func(word int) int { return of(4 * word).to })
	} else {
		v = s.ShiftEach(v, func(word int) int { return of(4*word).to - of(4*word).shift })
	}
	return v, s.bytes(func(i int) int { return (1<<of(i).bits - 1) << of(i).to })
}

// codes returns a register with the codes of some pieces. With flip, those of a signed format are 128 too high.
func (s *step) codes(pieces []int, flip bool) (v vec.Vec) {
	perBlock := s.blockLen / piece
	inBlocks := func(at func(p int) int) (offsets []int) {
		for _, p := range pieces {
			offsets = append(offsets, p/perBlock*s.size+at(p%perBlock))
		}
		return offsets
	}
	for n, first := range s.fields(0) {
		raw := s.load(inBlocks(func(p int) int { return s.fields(p)[n].at }))
		of := func(i int) field { return s.fields(pieces[i/piece] % perBlock)[n] }
		switch {
		case first.bits == 8:
			v = raw
		case first.bits == 1:
			v = s.AddWhereSet(v, s.splat(1<<first.to), raw, s.bytes(func(i int) int { return 1 << of(i).shift }))
		case n == 0:
			v = s.And(s.place(raw, of))
		default:
			shifted, mask := s.place(raw, of)
			v = s.OrMasked(v, shifted, mask)
		}
	}
	if s.fifthBits != 0 {
		words := s.load(inBlocks(func(int) int { return s.fifthBits }))
		flags := s.Lookup(words, s.bytes(func(i int) int { return (pieces[i/piece]%perBlock*piece + i%piece) / 8 }))
		v = s.AddWhereSet(v, s.splat(16), flags, s.bytes(func(i int) int { return 1 << (i % 8) }))
	}
	offset := 0
	if flip && s.signed {
		offset = 128
	}
	switch {
	case s.values != nil:
		return s.Lookup(s.bytes(func(i int) int { return int(s.values[i%piece]) + offset }), v)
	case offset != 0:
		return s.Xor(v, s.splat(offset))
	}
	return v
}

// factorLanes returns the number of groups that a vector of scales or minimums covers.
func (s *step) factorLanes() int { return min(s.groups(), s.Lanes(vec.F32)) }

func (s *step) inEachBlock(at int) (offsets []int) {
	for block := range s.stepLen() / s.blockLen {
		offsets = append(offsets, block*s.size+at)
	}
	return offsets
}

// halves returns a float16 of each small block.
func (s *step) halves(at int) []vec.Vec {
	return []vec.Vec{s.Convert(vec.F32, s.LoadLanes(vec.F16, s.blocks, s.inEachBlock(at), 2))}
}

// timesHalf multiplies an integer of each group by a float16 of the block. integers gives those from a group on.
func (s *step) timesHalf(at int, integers func(group int) vec.Vec) (products []vec.Vec) {
	factor := s.Convert(vec.F32, s.BroadcastLanes(vec.F16, s.blocks.At(at), s.factorLanes()))
	for group := 0; group < s.groups(); group += s.factorLanes() {
		products = append(products, s.Mul(s.Convert(vec.F32, integers(group)), factor))
	}
	return products
}

// smallIntegers unpacks 16 integers of two fields each, from the 16 bytes at start. Its result gives them as I32s, from one on.
func (s *step) smallIntegers(start int, fields func(i int) [2]field) func(first int) vec.Vec {
	raw := s.LoadParts(vec.U8, s.blocks, []int{start, start, start, start}[:s.Parts()]).Widened(4 * s.factorLanes())
	plane := func(n int) (shifted, mask vec.Vec) {
		of := func(i int) field { return fields(i % piece)[n] }
		return s.place(s.Lookup(raw, s.bytes(func(i int) int { return of(i).at - start })), of)
	}
	low := s.And(plane(0))
	high, mask := plane(1)
	all := s.OrMasked(low, high, mask)
	return func(first int) vec.Vec {
		return s.Lookup(all, s.bytes(func(i int) int {
			if i%4 != 0 {
				return vec.NoByte
			}
			return (first + i/4) % piece
		})).As(vec.I32)
	}
}
