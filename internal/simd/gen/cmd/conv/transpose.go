package main

import (
	"fmt"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// packingFields are those of conv.Packing.
var packingFields = []string{"Dst", "Places", "Src", "SrcRow", "Rows", "Columns", "Finite"}

// overlapping emits a loop over the first indices of spans that cover a field's count. The last overlaps the one before.
func (r record) overlapping(field string, span int, body func(first vec.Int)) {
	first := r.f.IntVar(vec.Imm(0))
	r.f.Loop(func() vec.Cond {
		last := r.f.SubInt(r.get(field), vec.Imm(span))
		r.f.If(first.Greater(last), func() { r.f.SetInt(first, last) })
		body(first)
		r.f.Advance(vec.Imm(span), first)
		return first.Less(r.get(field))
	})
}

// transpose copies a box whose rows are dense in Src and whose columns are in Dst, by squares, and returns.
func (e *copyEmitter) transpose() {
	lanes := e.Lanes(e.lane())
	dstPlane, srcPlane, dstStep, srcRow := e.box.get("Dst"), e.box.get("Src"), e.box.get("DstStep"), e.box.get("SrcRow")
	e.Repeat(e.box.get("Planes"), func() {
		e.box.overlapping("Rows", lanes, func(row vec.Int) {
			dst, src := e.AddInt(e.MulInt(row, vec.Imm(e.to.Size())), dstPlane), e.AddInt(e.MulInt(row, srcRow), srcPlane)
			e.box.overlapping("Columns", lanes, func(column vec.Int) {
				to := e.AddInt(e.MulInt(column, dstStep), dst)
				for _, v := range e.LoadColumns(e.lane(), e.from, e.AddInt(e.MulInt(column, vec.Imm(e.from.Size())), src), srcRow) {
					e.StoreAs(e.to, to.At(0), vec.Whole(lanes), v)
					e.Advance(dstStep, to)
				}
			})
		})
		e.Advance(e.box.get("DstPlane"), dstPlane)
		e.Advance(e.box.get("SrcPlane"), srcPlane)
	})
	e.Return()
}

// packRoutine returns the routine that does a conv.Packing.
func (t transfer) packRoutine() vec.Routine {
	return vec.Routine{
		Name: fmt.Sprint("pack", t.from), Signature: "(packing unsafe.Pointer)", Fallback: fmt.Sprintf("packFallback(%s)", t.conversion()), X86Only: true,
		Body: func(f *vec.Func) {
			packing, lanes := record{f, f.Arg("packing"), packingFields}, f.Lanes(t.to)
			total, places, srcRow := f.Var(f.Zero(t.to)), packing.get("Places"), packing.get("SrcRow")
			squares := vec.CacheLine / f.Bytes() // together, they fill lines
			packing.overlapping("Rows", squares*lanes, func(row vec.Int) {
				dst := f.AddInt(f.MulInt(row, vec.Imm(t.to.Size())), packing.get("Dst"))
				src := f.AddInt(f.MulInt(row, srcRow), packing.get("Src"))
				packing.overlapping("Columns", lanes, func(column vec.Int) {
					place, from := f.AddInt(f.ShlInt(column, 3), places), f.AddInt(f.MulInt(column, vec.Imm(t.from.Size())), src)
					for square := range squares {
						columns := f.LoadColumns(t.to, t.from, from, srcRow)
						f.Advance(srcRow, from)
						for i, v := range columns {
							f.Store(dst.At(square*f.Bytes()).Plus(f.LoadInt(place.At(8*i))), vec.Whole(lanes), v)
						}
						for ; len(columns) > 1; columns = columns[2:] {
							columns = append(columns, f.Add(columns[0], columns[1]))
						}
						f.Set(total, f.Add(total, columns[0]))
					}
				})
			})
			f.StoreInt(packing.address("Finite"), vec.Imm(1))
			f.If(f.IsNaN(f.Sub(total, total)).Any(), func() { f.StoreInt(packing.address("Finite"), vec.Imm(0)) })
		},
	}
}
