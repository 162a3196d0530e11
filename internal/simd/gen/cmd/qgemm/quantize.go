package main

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

const quantizeSignature = "(codes, scales, sums, src, scratch unsafe.Pointer, groups, scaleStep, offset int)"

// A quantizer rounds groups of floats to integers, with a scale for each group.
type quantizer struct {
	length  int
	code    vec.Type
	rotates bool
	sums    bool // whether it also gives the sum of each group's rounded values
}

// limit keeps the sum of 256 products of 16-bit codes within an int32.
func (q quantizer) limit() float64 { return map[vec.Type]float64{vec.I8: 127, vec.I16: 2047}[q.code] }

func (q quantizer) emit(f *vec.Func) {
	const rounder = 0x3p22 // adding it to a float leaves the nearest integer in the last bits
	codes, scales, sums, src, scaleStep := f.Arg("codes"), f.Arg("scales"), f.Arg("sums"), f.Arg("src"), f.Arg("scaleStep")
	lanes, gain := f.Lanes(vec.F32), 1.0
	shift := f.Add(f.Convert(vec.F32, f.BroadcastInt(vec.I32, f.Arg("offset"))), f.Const(vec.F32, rounder))
	f.Repeat(f.Arg("groups"), func() {
		// Magnitudes are compared as integers, among which NaN is the greatest.
		var greatest vec.Vec
		seen := 0
		observe := func(v vec.Vec) {
			magnitude := f.Abs(v).As(vec.I32)
			if seen++; seen > 1 {
				magnitude = f.Max(greatest, magnitude)
			}
			greatest = magnitude
		}
		value := func(i int) vec.Vec { return f.Operand(vec.F32, src.At(4*i), lanes) }
		if q.rotates {
			value, gain = q.rotate(f, src, observe), math.Sqrt(float64(q.length/piece))
		} else {
			for i := 0; i < q.length; i += lanes {
				observe(value(i))
			}
		}
		top := f.Fold(greatest, f.Max).As(vec.F32)
		scale := f.Div(top, f.Const(vec.F32, q.limit()*gain))
		factor := f.Div(f.Const(vec.F32, q.limit()), f.AtLeast(top, f.Const(vec.F32, 1e-35)))
		f.Store(scales.At(0), vec.Whole(1), scale)
		var total vec.Vec
		for i := 0; i < q.length; i += lanes {
			rounded := f.MulAdd(factor, value(i), shift)
			if f.StoreAs(q.code, codes.At(i*q.code.Size()), vec.Whole(lanes), rounded.As(vec.I32)); !q.sums {
				continue
			}
			if whole := f.Sub(rounded, shift); i == 0 {
				total = whole
			} else {
				total = f.Add(total, whole)
			}
		}
		if q.sums {
			f.Store(sums.At(0), vec.Whole(1), f.Mul(f.Fold(total, f.Add), scale))
			f.Advance(scaleStep, sums)
		}
		f.Advance(scaleStep, scales)
		f.Advance(vec.Imm(4*q.length), src)
		f.Advance(vec.Imm(q.code.Size()*q.length), codes)
	})
}

// rotate applies a Hadamard transform to each set of elements that are 16 apart, and returns a function that gives the results.
// It makes half of them at a time, which fit in any tier's registers.
func (q quantizer) rotate(f *vec.Func, src vec.Int, observe func(vec.Vec)) func(i int) vec.Vec {
	lanes, half, scratch, kept := f.Lanes(vec.F32), q.length/2, f.Arg("scratch"), map[int]vec.Vec{}
	for column := 0; column < piece; column += lanes {
		for side, combine := range []func(a, b vec.Vec) vec.Vec{f.Add, f.Sub} {
			var v []vec.Vec
			for i := column; i < half; i += piece {
				v = append(v, combine(f.Load(vec.F32, src.At(4*i), vec.Whole(lanes)), f.Operand(vec.F32, src.At(4*(half+i)), lanes)))
			}
			for apart := 1; apart < len(v); apart *= 2 {
				for i := range v {
					if i&apart == 0 {
						v[i], v[i+apart] = f.Add(v[i], v[i+apart]), f.Sub(v[i], v[i+apart])
					}
				}
			}
			for n, result := range v {
				i := side*half + n*piece + column
				if observe(result); lanes == piece {
					kept[i] = result
				} else {
					f.Store(scratch.At(4*i), vec.Whole(lanes), result)
				}
			}
		}
	}
	return func(i int) vec.Vec {
		if lanes == piece {
			return kept[i]
		}
		return f.Operand(vec.F32, scratch.At(4*i), lanes)
	}
}
