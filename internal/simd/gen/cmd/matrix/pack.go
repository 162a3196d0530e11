package main

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

var packingRoutines = []vec.Routine{
	{
		Name: "interleave", Signature: "(dst, src unsafe.Pointer, words, cols, dstStep, dstNext, srcStep, apart int)",
		Fallback: "nil", Body: interleave,
	},
	{Name: "addToRows", Signature: "(sums, values unsafe.Pointer, rows, cols, row int)", Fallback: "nil", Body: addToRows},
	{Name: "storeX86", Signature: storeSignature, Fallback: "nil", Only: vec.AVX512, Body: func(f *vec.Func) { store(f, vec.BF16) }},
	{Name: "storeArm", Signature: storeSignature, Fallback: "nil", Only: vec.NEON, Body: func(f *vec.Func) { store(f, vec.BF16) }},
	{Name: "storeTransposedX86", Signature: storeSignature, Fallback: "nil", Only: vec.AVX512, Body: storeTransposed},
	{Name: "storeTransposedArm", Signature: storeSignature, Fallback: "nil", Only: vec.NEON, Body: storeTransposed},
	{Name: "storeF32", Signature: storeSignature, Fallback: "nil", Body: func(f *vec.Func) { store(f, vec.F32) }},
}

func addToRows(f *vec.Func) {
	sums, values := f.Arg("sums"), f.Arg("values")
	f.Repeat(f.Arg("rows"), func() {
		p, value := f.IntVar(sums), f.Broadcast(vec.F32, values.At(0))
		f.Sweep(f.Arg("cols"), f.Lanes(vec.F32), 4, func(i int, s vec.Span) {
			f.Store(p.At(i*f.Bytes()), s, f.Add(f.Load(vec.F32, p.At(i*f.Bytes()), s), value))
		}, func(n int) { f.Advance(vec.Imm(n*wordBytes), p) })
		f.Advance(f.Arg("row"), sums)
		f.Advance(vec.Imm(wordBytes), values)
	})
}

// interleave makes a row of words from each of some rows of halves and the row that is apart from it.
func interleave(f *vec.Func) {
	dst, src, lanes := f.Arg("dst"), f.Arg("src"), f.Lanes(vec.U32)
	apart, next, ahead := f.Arg("apart"), f.Arg("dstNext"), f.ShlInt(f.Arg("srcStep"), 2)
	f.Repeat(f.Arg("words"), func() {
		to, from := f.IntVar(dst), f.IntVar(src)
		f.Sweep(f.Arg("cols"), lanes, 1, func(_ int, s vec.Span) {
			later := f.AddInt(from, ahead)
			f.Prefetch(later.At(0))
			f.Prefetch(later.At(0).Plus(apart))
			low, high := f.LoadAs(vec.U32, vec.U16, from.At(0), s), f.LoadAs(vec.U32, vec.U16, from.At(0).Plus(apart), s)
			f.Store(to.At(0), vec.Whole(lanes), f.Or(low, f.Shl(high, 16)))
		}, func(int) {
			f.Advance(next, to)
			f.Advance(vec.Imm(2*lanes), from)
		})
		f.Advance(f.Arg("dstStep"), dst)
		f.Advance(f.Arg("srcStep"), src)
	})
}

const storeSignature = "(dst, sums, bias unsafe.Pointer, rows, cols, dstRow, sumsRow int, relu bool)"

// floorOf returns the least result of a routine that stores.
func floorOf(f *vec.Func) vec.Vec {
	floor := f.Var(f.Const(vec.F32, math.Inf(-1)))
	f.If(f.Arg("relu").HasBit(0), func() { f.Set(floor, f.Zero(vec.F32)) })
	return floor
}

// storeTransposed joins each two rows into words, so that a square of those gives each column a whole vector of bfloat16.
func storeTransposed(f *vec.Func) {
	lanes, floor, top, first := f.Lanes(vec.F32), floorOf(f), f.Arg("dst"), f.Arg("sums")
	whole, dstRow, sumsRow := vec.Whole(lanes), f.Arg("dstRow"), f.Arg("sumsRow")
	f.Chunks(f.Arg("rows"), 2*lanes, func() {
		to, done := f.IntVar(top), f.IntVar(vec.Imm(0))
		f.Chunks(f.Arg("cols"), lanes, func() {
			from, bias, words := f.AddInt(first, done), f.Var(f.Const(vec.F32, math.Copysign(0, -1))), make([]vec.Vec, lanes) // adding -0 changes no bit
			f.If(f.Arg("bias").Equal(vec.Imm(0)).Not(), func() { f.Set(bias, f.Load(vec.F32, f.Arg("bias").At(0).Plus(done), whole)) })
			nextRow := func() vec.Vec {
				defer f.Advance(sumsRow, from)
				return f.AtLeast(f.Add(f.Load(vec.F32, from.At(0), whole), bias), floor)
			}
			for i := range words {
				words[i] = f.JoinBF16(f.Zip(nextRow(), nextRow())).As(vec.F32)
			}
			columns := f.Transpose(words)
			for j := range lanes { // Zip puts the first two of each four columns before all the others
				f.Store(to.At(0), whole, columns[j%4/2*lanes/2+j/4*2+j%2])
				f.Advance(dstRow, to)
			}
			f.Advance(vec.Imm(f.Bytes()), done)
		})
		f.Advance(vec.Imm(f.Bytes()), top)
		f.Advance(f.MulInt(sumsRow, vec.Imm(2*lanes)), first)
	})
}

// store turns sums into results of a type.
func store(f *vec.Func, t vec.Type) {
	lanes, floor := f.Lanes(vec.F32), floorOf(f)
	eachRow := func(biased bool) {
		dst, sums := f.Arg("dst"), f.Arg("sums")
		f.Repeat(f.Arg("rows"), func() {
			to, from, bias, left := f.IntVar(dst), f.IntVar(sums), f.Arg("bias"), f.Arg("cols")
			result := func(i int, s vec.Span) vec.Vec {
				v := f.Load(vec.F32, from.At(i*f.Bytes()), s)
				if biased {
					v = f.Add(v, f.Load(vec.F32, bias.At(i*f.Bytes()), s))
				}
				return f.AtLeast(v, floor)
			}
			advance := func(n int) {
				f.Advance(vec.Imm(n*wordBytes), from, bias)
				f.Advance(vec.Imm(n*t.Size()), to)
			}
			if t == vec.BF16 {
				f.Chunks(left, 2*lanes, func() {
					f.Store(to.At(0), vec.Whole(2*lanes), f.JoinBF16(result(0, vec.Whole(lanes)), result(1, vec.Whole(lanes))))
					advance(2 * lanes)
				})
			}
			f.Sweep(left, lanes, 1, func(_ int, s vec.Span) {
				v := result(0, s)
				if t == vec.BF16 {
					v = f.JoinBF16(v, v)
				}
				f.Store(to.At(0), s, v)
			}, advance)
			f.Advance(f.Arg("dstRow"), dst)
			f.Advance(f.Arg("sumsRow"), sums)
		})
	}
	f.IfElse(f.Arg("bias").Equal(vec.Imm(0)), func() { eachRow(false) }, func() { eachRow(true) })
}
