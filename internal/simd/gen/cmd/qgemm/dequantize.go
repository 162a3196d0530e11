package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

const dequantizeSignature = "(dst, src, scratch unsafe.Pointer, steps, ahead int)"

// unpack puts a step's codes and factors in scratch memory, from where loads can widen and broadcast them.
// It returns a function that passes each vector of a group's weights to use, with its place in the step.
func (format *format) unpack(f *vec.Func, src, scratch, ahead vec.Int) func(group int, use func(i int, v vec.Vec)) {
	const scalesAt, minimumsAt = 256, 320
	for at := 0; at < format.stepBytes(); at += vec.CacheLine {
		f.PrefetchFar(src.At(at).Plus(ahead))
	}
	s, lanes := newStep(f, format, src), f.Lanes(vec.F32)
	scales, minimums := format.factors(s)
	for i := range scales {
		f.Store(scratch.At(scalesAt+4*i*s.factorLanes()), vec.Whole(s.factorLanes()), scales[i])
	}
	for i, v := range minimums {
		if format.minSign < 0 {
			v = f.Neg(v)
		}
		f.Store(scratch.At(minimumsAt+4*i*s.factorLanes()), vec.Whole(s.factorLanes()), v)
	}
	places, next := map[int]int{}, 0
	for _, b := range format.bundles(f.Tier()) {
		for _, pieces := range format.pieces(b) {
			codes := s.codes(pieces, false)
			if format.zero != 0 {
				codes = f.Sub(codes, s.splat(format.zero))
			}
			f.Store(scratch.At(next), vec.Whole(f.Bytes()), codes)
			for _, p := range pieces {
				places[p], next = next, next+piece
			}
		}
	}
	return func(group int, use func(i int, v vec.Vec)) {
		scale, minimum := f.Broadcast(vec.F32, scratch.At(scalesAt+4*group)), vec.Vec{}
		if minimums != nil {
			minimum = f.Broadcast(vec.F32, scratch.At(minimumsAt+4*group))
		}
		for i := group * format.group; i < (group+1)*format.group; i += lanes {
			v := f.Convert(vec.F32, f.LoadAs(vec.I32, vec.I8, scratch.At(places[i/piece]+i%piece), vec.Whole(lanes)))
			if minimums != nil {
				use(i, f.MulAdd(v, scale, minimum))
			} else {
				use(i, f.Mul(v, scale))
			}
		}
	}
}

func (format *format) dequantize(f *vec.Func) {
	dst, src, scratch, ahead := f.Arg("dst"), f.Arg("src"), f.Arg("scratch"), f.Arg("ahead")
	f.Repeat(f.Arg("steps"), func() {
		weights := format.unpack(f, src, scratch, ahead)
		for group := range format.groups() {
			weights(group, func(i int, v vec.Vec) { f.Store(dst.At(4*i), vec.Whole(f.Lanes(vec.F32)), v) })
		}
		f.Advance(vec.Imm(format.stepBytes()), src)
		f.Advance(vec.Imm(4*format.stepLen()), dst)
	})
}

const floatDotsSignature = "(c, weights, x, scratch unsafe.Pointer, cols, weightRow, blocks, ahead int)"

// floatDots multiplies a row of float32 by one row of dequantized weights after another. Each step is summed apart.
func (format *format) floatDots(f *vec.Func) {
	c, weights, scratch, ahead := f.Arg("c"), f.Arg("weights"), f.Arg("scratch"), f.Arg("ahead")
	lanes, perStep := f.Lanes(vec.F32), format.stepLen()/format.blockLen
	f.Repeat(f.Arg("cols"), func() {
		total, src, x, left := f.Var(f.Zero(vec.F32)), f.IntVar(weights), f.Arg("x"), f.Arg("blocks")
		f.DoWhile(left.Greater(vec.Imm(0)), func() {
			if perStep > 1 { // the last step may overlap the one before, and then skips its first blocks
				f.If(left.Less(vec.Imm(perStep)), func() {
					back := f.AddInt(left, vec.Imm(-perStep))
					f.Advance(f.MulInt(back, vec.Imm(format.size)), src)
					f.Advance(f.MulInt(back, vec.Imm(4*format.blockLen)), x)
				})
			}
			groupOf, sums := format.unpack(f, src, scratch, ahead), f.Accumulators(vec.F32, 1, 2)[0]
			for group := range format.groups() {
				add := func() {
					groupOf(group, func(i int, v vec.Vec) {
						sum := sums[i/lanes%len(sums)]
						f.Set(sum, f.MulAdd(v, f.Operand(vec.F32, x.At(4*i), lanes), sum))
					})
				}
				if needed := perStep - group*format.group/format.blockLen; needed > 1 {
					f.If(left.AtLeast(vec.Imm(needed)), add)
				} else {
					add()
				}
			}
			f.Set(total, f.Add(total, f.Add(sums[0], sums[1])))
			f.Advance(vec.Imm(format.stepBytes()), src)
			f.Advance(vec.Imm(4*format.stepLen()), x)
			f.Advance(vec.Imm(-perStep), left)
		})
		f.Store(c.At(0), vec.Whole(1), f.Fold(total, f.Add))
		f.Advance(vec.Imm(4), c)
		f.Advance(f.Arg("weightRow"), weights)
	})
}

// float8Step is the stepLen of float8.
const float8Step = vec.CacheLine

// widenFloat8 goes through float16. e5m2 is its high byte. e4m3 is 256 times the float16 with the same
// fields, whose exponent gets its fifth bit only for the NaN, where every other bit is set.
func widenFloat8(e4m3 bool) func(*vec.Func) {
	return func(f *vec.Func) {
		dst, src, ahead, lanes := f.Arg("dst"), f.Arg("src"), f.Arg("ahead"), f.Lanes(vec.F32)
		f.Repeat(f.Arg("steps"), func() {
			f.PrefetchFar(src.At(0).Plus(ahead))
			for at := 0; at < float8Step; at += 2 * lanes {
				v := f.LoadAs(vec.I16, vec.I8, src.At(at), vec.Whole(2*lanes))
				if e4m3 {
					v = f.And(f.Shl(v, 7), f.Bits(vec.I16, 0xbf80))
					v = f.OrMasked(v, f.Add(v, f.Bits(vec.I16, 0x80)), f.Bits(vec.I16, 0x4000))
				} else {
					v = f.Shl(v, 8)
				}
				for i, half := range []vec.Vec{v.Low(), f.High(v)} {
					wide := f.Convert(vec.F32, half.As(vec.F16))
					if e4m3 {
						wide = f.Mul(wide, f.Const(vec.F32, 256))
					}
					f.Store(dst.At(4*(at+i*lanes)), vec.Whole(lanes), wide)
				}
			}
			f.Advance(vec.Imm(float8Step), src)
			f.Advance(vec.Imm(4*float8Step), dst)
		})
	}
}
