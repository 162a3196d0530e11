package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// compress takes eight bools at a time. Multiplying gathers their bits, which look up their places, and also counts them.
var compress = vec.Routine{
	Name: "compress", Signature: "(dst, bools, table unsafe.Pointer, words, first int, bytes *int)",
	Body: func(f *vec.Func) {
		start, bools, table, lanes := f.Arg("dst"), f.Arg("bools"), f.Arg("table"), f.Lanes(vec.I64)
		dst, ones, gather := f.IntVar(start), f.IntVar(vec.Imm(0x0101010101010101)), f.IntVar(vec.Imm(0x0102040810204080))
		position := f.Var(f.BroadcastInt(vec.I64, f.Arg("first")))
		f.Repeat(f.Arg("words"), func() {
			word := f.AndInt(f.LoadInt(bools.At(0)), ones)
			places := f.AddInt(f.AndInt(f.ShrInt(f.MulInt(word, gather), 53), vec.Imm(0xff<<3)), table)
			for i := 0; i < 8; i += lanes {
				f.Store(dst.At(8*i), vec.Whole(lanes), f.Add(f.LoadAs(vec.I64, vec.U8, places.At(i), vec.Whole(lanes)), position))
			}
			f.Advance(f.ShlInt(f.ShrInt(f.MulInt(word, ones), 56), 3), dst)
			f.Advance(vec.Imm(8), bools)
			f.Set(position, f.Add(position, f.Const(vec.I64, 8)))
		})
		f.StoreInt(f.Arg("bytes").At(0), f.SubInt(dst, start))
	},
}
