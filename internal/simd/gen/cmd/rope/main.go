// Command rope generates the assembly of package rope.
package main

import (
	"log"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

//go:generate go run .

// This is the type Rotation of package rope.
const signature = "(dst, src, cos, sin unsafe.Pointer, pairs, heads, dstStride, srcStride int)"

func main() {
	out := vec.Package{Dir: "../../../rope", Generator: "internal/simd/gen/cmd/rope"}
	err := out.Write(vec.Group{Name: "rope", Routines: []vec.Routine{
		{Name: "halvesF32", Signature: signature, Fallback: "halvesFallback[float32]", Body: halves},
		{Name: "neighborsF32", Signature: signature, Fallback: "neighborsFallback[float32]", Body: neighbors},
	}})
	if err != nil {
		log.Fatal(err)
	}
}

// eachVector emits body for each vector of the first n elements of each head, with the cosines and sines for it.
func eachVector(f *vec.Func, n vec.Int, body func(dst, src vec.Int, cos, sin vec.Vec, s vec.Span)) {
	dstHead, srcHead := f.Arg("dst"), f.Arg("src")
	f.Repeat(f.Arg("heads"), func() {
		dst, src, cos, sin := f.IntVar(dstHead), f.IntVar(srcHead), f.Arg("cos"), f.Arg("sin")
		f.Sweep(n, f.Lanes(vec.F32), 1, func(_ int, s vec.Span) {
			body(dst, src, f.Load(vec.F32, cos.At(0), s), f.Load(vec.F32, sin.At(0), s), s)
		}, func(elements int) { f.Advance(vec.Imm(4*elements), dst, src, cos, sin) })
		f.Advance(f.Arg("dstStride"), dstHead)
		f.Advance(f.Arg("srcStride"), srcHead)
	})
}

func halves(f *vec.Func) {
	eachVector(f, f.Arg("pairs"), func(dst, src vec.Int, cos, sin vec.Vec, s vec.Span) {
		second := func(first vec.Int) vec.Addr { return f.AddInt(f.ShlInt(f.Arg("pairs"), 2), first).At(0) }
		x, y := f.Load(vec.F32, src.At(0), s), f.Load(vec.F32, second(src), s)
		f.Store(dst.At(0), s, f.NegMulAdd(y, sin, f.Mul(x, cos)))
		f.Store(second(dst), s, f.MulAdd(x, sin, f.Mul(y, cos)))
	})
}

func neighbors(f *vec.Func) {
	eachVector(f, f.ShlInt(f.Arg("pairs"), 1), func(dst, src vec.Int, cos, sin vec.Vec, s vec.Span) {
		x := f.Load(vec.F32, src.At(0), s)
		f.Store(dst.At(0), s, f.MulAdd(f.Swap(x, 1), sin, f.Mul(x, cos)))
	})
}
