package main

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// weighingFields are those of conv.Weighing.
var weighingFields = []string{"Dst", "DstRow", "Src", "SrcRow", "FirstRow", "Windows", "Weights", "WeightsRow", "Rows", "Columns"}

func weighRoutine(t vec.Type) vec.Routine {
	const ahead = 4 << 10 // the rows of Dst usually follow each other
	return vec.Routine{
		Name: fmt.Sprint("weigh", t), Signature: "(weighing unsafe.Pointer)", Fallback: fmt.Sprintf("weighFallback[%s]", goTypes[t]),
		Body: func(f *vec.Func) {
			r, lanes := record{f, f.Arg("weighing"), weighingFields}, f.Lanes(t)
			dstRow, window, weights, srcRow := r.get("Dst"), r.get("Windows"), r.get("Weights"), r.get("SrcRow")
			f.Repeat(r.get("Rows"), func() {
				dst, left := f.IntVar(dstRow), r.get("Columns")
				src := f.AddInt(f.MulInt(f.SubInt(f.LoadInt(window.At(0)), r.get("FirstRow")), srcRow), r.get("Src"))
				columns := func(vectors int, s vec.Span) {
					for i, total := range weighColumns(f, t, vectors, s, src, srcRow, weights, f.LoadInt(window.At(8))) {
						if i*f.Bytes()%vec.CacheLine == 0 {
							f.Prefetch(dst.At(i*f.Bytes() + ahead))
						}
						f.Store(dst.At(i*f.Bytes()), s, total)
					}
					f.Advance(vec.Imm(vectors*f.Bytes()), dst, src)
				}
				for _, vectors := range []int{4, 2, 1} {
					f.Chunks(left, vectors*lanes, func() { columns(vectors, vec.Whole(lanes)) })
				}
				f.If(left.Greater(vec.Imm(0)), func() { columns(1, f.First(left, lanes)) })
				f.Advance(r.get("DstRow"), dstRow)
				f.Advance(r.get("WeightsRow"), weights)
				f.Advance(vec.Imm(16), window)
			})
		},
	}
}

// weighColumns returns the weighted sums down some vectors of rows. It counts the variable taps down.
func weighColumns(f *vec.Func, t vec.Type, vectors int, s vec.Span, src, srcRow, weights, taps vec.Int) []vec.Vec {
	const accumLength = 256
	row, weight := f.IntVar(src), f.IntVar(weights)
	nothing := func() (sums []vec.Vec) {
		for range vectors {
			sums = append(sums, f.Var(f.Const(t, math.Copysign(0, -1))))
		}
		return sums
	}
	add := func(sums []vec.Vec) {
		w := f.Broadcast(t, weight.At(0))
		for i, sum := range sums {
			f.Set(sum, f.MulAdd(w, f.Load(t, row.At(i*f.Bytes()), s), sum))
		}
		f.Advance(srcRow, row)
		f.Advance(vec.Imm(t.Size()), weight)
	}
	totals := nothing()
	f.Chunks(taps, accumLength, func() {
		sums := nothing()
		f.Repeat(vec.Imm(accumLength), func() { add(sums) })
		for i, total := range totals {
			f.Set(total, f.Add(total, sums[i]))
		}
	})
	f.Chunks(taps, 1, func() { add(totals) })
	return totals
}
