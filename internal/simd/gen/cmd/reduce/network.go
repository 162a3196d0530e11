package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// runNetwork applies a sorting network to rows of eight int64s. A comparator is the offsets of two rows, in 32 bits each.
var runNetwork = vec.Routine{
	Name: "runNetwork", Signature: "(rows, comparators unsafe.Pointer, count int)",
	Body: func(f *vec.Func) {
		rows, comparators, whole := f.Arg("rows"), f.Arg("comparators"), vec.Whole(f.Lanes(vec.I64))
		f.Repeat(f.Arg("count"), func() {
			both := f.LoadInt(comparators.At(0))
			low, high := f.AddInt(f.AndInt(both, vec.Imm(1<<31-1)), rows), f.AddInt(f.ShrInt(both, 32), rows)
			for at := 0; at < 8*8; at += f.Bytes() {
				a, b := f.Load(vec.I64, low.At(at), whole), f.Load(vec.I64, high.At(at), whole)
				swap := f.Less(b, a)
				f.Store(low.At(at), whole, f.Select(swap, b, a))
				f.Store(high.At(at), whole, f.Select(swap, a, b))
			}
			f.Advance(vec.Imm(8), comparators)
		})
	},
}
