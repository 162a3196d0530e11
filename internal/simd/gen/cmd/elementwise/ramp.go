package main

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

var ramp = vec.Routine{
	Name: "Ramp", Signature: "(dst, terms unsafe.Pointer, n int)",
	Doc: "Ramp sets dst[i] to terms[0] + (terms[2] + i)·terms[1] for i < n, in float64, and rounds once.",
	Body: func(f *vec.Func) {
		dst, terms, lanes := f.Arg("dst"), f.Arg("terms"), f.Lanes(vec.F64)
		term := func(i int) vec.Vec { return f.Broadcast(vec.F64, terms.At(8*i)) }
		start, step, first := term(0), term(1), f.Var(term(2))
		f.Sweep(f.Arg("n"), lanes, 4, func(i int, s vec.Span) {
			offsets := f.Table(vec.F64, func(lane int) uint64 { return math.Float64bits(float64(i*lanes + lane)) })
			f.Store(dst.At(i*f.Bytes()), s, f.MulAdd(f.Add(first, offsets), step, start))
		}, func(elements int) {
			f.Advance(vec.Imm(8*elements), dst)
			f.Set(first, f.Add(first, f.Const(vec.F64, float64(elements))))
		})
	},
}
