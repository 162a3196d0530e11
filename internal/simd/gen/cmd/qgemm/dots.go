package main

import (
	"slices"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

const dotsSignature = "(c, weights, x, scratch unsafe.Pointer, streams, cols, cRow, weightRow, lastStep, ahead int)"

// sumFactor returns what multiplies the sums of the activations' groups, for the minimums or for codes that are too high.
func (format *format) sumFactor(tier vec.Tier) int {
	if format.signed && tier == vec.AVX512 { // VNNI wants unsigned codes
		return -128
	}
	return format.minSign - format.zero
}

// A dots emits the products of some rows of activations with a step of weights.
type dots struct {
	*step
	x                vec.Int
	sums, correction []vec.Vec // for each row; the second is empty where the first takes its terms too
}

// The activations of a step are each row's codes, and then each row's scales and sums.
func (format *format) recordSize(rows int) int {
	return (rows*(format.stepLen()+8*format.groups()) + vec.CacheLine - 1) / vec.CacheLine * vec.CacheLine
}

func (d *dots) factorsAt(row, index int) vec.Vec {
	return d.Operand(vec.F32, d.x.At(len(d.sums)*d.stepLen()+4*(2*row*d.groups()+index)), d.factorLanes())
}

// A streams emits the loops over several streams of weights, whose sums wait in scratch memory.
// Products of four rows are bound by arithmetic, so they have one stream, whose sums stay in registers.
type streams struct {
	*vec.Func
	lanes []int // of each sum: the rows' own, and then any corrections
	end   vec.Int
	kept  []vec.Vec
}

func (format *format) newStreams(f *vec.Func, rows int) *streams {
	lanes := f.Lanes(vec.F32)
	s := &streams{Func: f, lanes: slices.Repeat([]int{lanes}, rows)}
	if format.sumFactor(f.Tier()) != 0 && (rows == 1 || f.Tier() != vec.AVX2) {
		s.lanes = append(s.lanes, slices.Repeat([]int{min(format.groups(), lanes)}, rows)...)
	}
	if rows == 4 {
		for _, lanes := range s.lanes {
			s.kept = append(s.kept, f.Var(f.Zero(vec.F32)).Widened(lanes))
		}
		return s
	}
	s.end = f.AddInt(f.MulInt(f.Arg("streams"), vec.Imm(len(s.lanes)*f.Bytes())), f.Arg("scratch"))
	s.each(s.reset)
	return s
}

// each calls body with the sums of each stream, as variables.
func (s *streams) each(body func(sums []vec.Vec)) {
	if s.kept != nil {
		body(s.kept)
		return
	}
	state := s.Arg("scratch")
	s.DoWhile(state.Less(s.end), func() {
		var sums []vec.Vec
		for i, lanes := range s.lanes {
			sums = append(sums, s.Load(vec.F32, state.At(i*s.Bytes()), vec.Whole(lanes)))
		}
		body(sums)
		for i, lanes := range s.lanes {
			s.Store(state.At(i*s.Bytes()), vec.Whole(lanes), sums[i])
		}
		s.Advance(vec.Imm(len(s.lanes)*s.Bytes()), state)
	})
}

func (s *streams) reset(sums []vec.Vec) {
	for i, sum := range sums {
		s.Set(sum, s.Zero(vec.F32).Widened(s.lanes[i]))
	}
}

// dots reads streams of cols rows of weights, a step of each in turn.
func (format *format) dots(f *vec.Func, rows int) {
	streams := format.newStreams(f, rows)
	weights, ahead, apart := f.Arg("weights"), f.Arg("ahead"), f.MulInt(f.Arg("cols"), f.Arg("weightRow"))
	col := f.IntVar(vec.Imm(0))
	f.Loop(func() vec.Cond {
		x, first, last := f.Arg("x"), f.IntVar(weights), f.AddInt(weights, f.Arg("lastStep"))
		f.Loop(func() vec.Cond {
			if format.blockLen < format.stepLen() { // the last step may overlap the one before
				f.If(first.Greater(last), func() { f.SetInt(first, last) })
			}
			blocks := f.IntVar(first)
			streams.each(func(sums []vec.Vec) {
				for at := 0; at < format.stepBytes(); at += vec.CacheLine {
					f.Prefetch(blocks.At(at).Plus(ahead))
				}
				d := dots{newStep(f, format, blocks), x, sums[:rows], sums[rows:]}
				d.accumulate()
				f.Advance(apart, blocks)
			})
			f.Advance(vec.Imm(format.stepBytes()), first)
			f.Advance(vec.Imm(format.recordSize(rows)), x)
			return first.Less(f.AddInt(last, vec.Imm(format.stepBytes())))
		})
		c := f.AddInt(f.ShlInt(col, 2), f.Arg("c"))
		streams.each(func(sums []vec.Vec) {
			out := f.IntVar(c)
			for row, sum := range sums[:rows] {
				if len(sums) > rows {
					sum = f.Add(sum, f.ZeroExtended(sums[rows+row]))
				}
				if f.Store(out.At(0), vec.Whole(1), f.Fold(sum, f.Add)); row < rows-1 {
					f.Advance(f.Arg("cRow"), out)
				}
			}
			streams.reset(sums)
			f.Advance(f.ShlInt(f.Arg("cols"), 2), c)
		})
		f.Advance(f.Arg("weightRow"), weights)
		f.Advance(vec.Imm(1), col)
		return col.Less(f.Arg("cols"))
	})
}

func (d *dots) accumulate() {
	scales, minimums := d.factors(d.step)
	if minimums == nil && d.sumFactor(d.Tier()) != 0 {
		minimums = scales
	}
	lanes, next := d.factorLanes(), 0
	for i, minimum := range minimums {
		for row, sum := range d.sums {
			if x := d.factorsAt(row, d.groups()+i*lanes); len(d.correction) > 0 {
				d.Set(d.correction[row], d.MulAdd(minimum, x, d.correction[row]))
			} else {
				d.Set(sum, d.Add(sum, d.ZeroExtended(d.Mul(minimum, x))))
			}
		}
	}
	both := map[[2]int]vec.Vec{} // the products of the two scales, where there are registers to keep them
	for _, b := range d.bundles(d.Tier()) {
		var codes []vec.Vec
		for _, pieces := range d.pieces(b) {
			codes = append(codes, d.codes(pieces, d.Tier() == vec.AVX512))
		}
		which, within, dot := b[0]/lanes, make([]int, len(b)), d.integerDots(codes)
		for j, group := range b {
			within[j] = group % lanes
		}
		for row, sum := range d.sums {
			products := d.Convert(vec.F32, dot(d.x.At(row*d.stepLen()+next)))
			key := [2]int{row, which}
			if _, ok := both[key]; !ok || d.Tier() == vec.AVX2 && len(d.sums) > 2 {
				both[key] = d.Mul(scales[which], d.factorsAt(row, which*lanes))
			}
			if d.Tier() == vec.NEON {
				d.Set(sum, d.MulAddLane(products, both[key], within[0], sum))
			} else {
				d.Set(sum, d.MulAdd(products, d.Spread(both[key], within), sum))
			}
		}
		next += len(codes) * d.Bytes()
	}
}

// integerDots returns a function that multiplies codes by the activations at an address, and sums those of each I32 lane.
func (d *dots) integerDots(codes []vec.Vec) func(x vec.Addr) vec.Vec {
	operand := func(x vec.Addr, i int) vec.Vec { return d.Operand(vec.I8, x.Plus(vec.Imm(i*d.Bytes())), d.Bytes()) }
	total := func(term func(i int) vec.Vec) vec.Vec {
		sum := term(0)
		for i := 1; i < len(codes); i++ {
			sum = d.Add(sum, term(i))
		}
		return sum
	}
	widen := func(pairs vec.Vec) vec.Vec { return d.PairDots(pairs, d.Const(vec.I16, 1)) }
	switch {
	case d.Tier() != vec.AVX2:
		return func(x vec.Addr) vec.Vec {
			sum := d.Var(d.Zero(vec.I32))
			for i, v := range codes {
				if d.Tier() == vec.NEON {
					v = v.As(vec.I8)
				}
				d.Dot(sum, v, operand(x, i))
			}
			return sum
		}
	case !d.signed: // four products of 6 bits by 8 fit in 16
		return func(x vec.Addr) vec.Vec {
			return widen(total(func(i int) vec.Vec { return d.PairDots(codes[i], operand(x, i)) }))
		}
	}
	// The activations take the codes' signs. None is -128, so that is exact, and a pair of products cannot saturate.
	var magnitudes []vec.Vec
	for _, v := range codes {
		magnitudes = append(magnitudes, d.TimesSign(v, v))
	}
	return func(x vec.Addr) vec.Vec {
		return total(func(i int) vec.Vec {
			return widen(d.PairDots(magnitudes[i], d.TimesSign(operand(x, i), codes[i].As(vec.I8))))
		})
	}
}
