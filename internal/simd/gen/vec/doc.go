// Package vec describes a vector routine once and writes it as assembly for AVX2, AVX-512 and NEON.
//
// A [Routine]'s body calls the methods of [Func], each of which emits a few instructions:
//
//	vec.Routine{
//		Name:      "axpy",
//		Signature: "(y, x, a *float32, n int)",
//		Body: func(f *vec.Func) {
//			y, x, a := f.Arg("y"), f.Arg("x"), f.Broadcast(vec.F32, f.Arg("a").At(0))
//			f.Sweep(f.Arg("n"), f.Lanes(vec.F32), 4, func(i int, s vec.Span) {
//				at := i * f.Bytes()
//				f.Store(y.At(at), s, f.MulAdd(a, f.Load(vec.F32, x.At(at), s), f.Load(vec.F32, y.At(at), s)))
//			}, func(elements int) {
//				f.Advance(vec.Imm(4*elements), x, y)
//			})
//		},
//	}
//
// [Package.Write] turns that into axpyAVX2, axpyAVX512 and axpyNEON, their declarations, and a table
// "var axpy [isa.Count]func(…)" whose generic entry is the handwritten Go fallback, axpyGeneric.
//
// # Values
//
// An [Int] is a 64-bit integer or a pointer, a [Vec] is a vector, and a [Mask] is the result of a comparison.
// Methods return new values. Only [Func.Set], [Func.SetInt] and [Func.Advance] change one, which is how a value
// crosses the iterations of a loop or leaves a branch; make such a variable beforehand, with [Func.Var] or [Func.IntVar].
//
// Registers are allocated for you but never spilt: there are 14 for Ints, and [Func.Registers] for vectors.
// Constants get the registers that are left over and otherwise stay in memory. To find out how many that is,
// a body is run several times, so it must have no side effects.
//
// Each operation gives the same bits on every tier, unless its comment says otherwise, apart from NaN payloads.
// Being a generator's tool, the package panics on misuse.
package vec
