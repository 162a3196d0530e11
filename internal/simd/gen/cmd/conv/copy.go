package main

import (
	"fmt"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// boxFields are those of conv.Box.
var boxFields = []string{"Dst", "DstPlane", "DstRow", "DstStep", "Src", "SrcPlane", "SrcRow", "SrcStep", "Planes", "Rows", "Columns"}

// A transfer is a routine that copies a conv.Box.
type transfer struct{ to, from vec.Type }

func (t transfer) routine() vec.Routine {
	fallback := fmt.Sprintf("copyFallback[%s]", goTypes[t.to])
	if t.to != t.from {
		fallback = fmt.Sprintf("convertFallback(%s)", t.conversion())
	}
	return vec.Routine{
		Name: fmt.Sprintf("copy%vTo%v", t.from, t.to), Signature: "(box unsafe.Pointer)", Fallback: fallback,
		Body: func(f *vec.Func) {
			e := copyEmitter{Func: f, transfer: t, box: record{f, f.Arg("box"), boxFields}}
			e.choose()
		},
	}
}

// addRoutine adds one box with dense rows to another.
func addRoutine(t vec.Type) vec.Routine {
	return vec.Routine{
		Name: fmt.Sprint("add", t), Signature: "(box unsafe.Pointer)", Fallback: fmt.Sprintf("addFallback[%s]", goTypes[t]),
		Body: func(f *vec.Func) {
			e := copyEmitter{Func: f, box: record{f, f.Arg("box"), boxFields}}
			e.eachRow(func(dst, src vec.Int) {
				dst, src = f.IntVar(dst), f.IntVar(src)
				f.Sweep(e.box.get("Columns"), f.Lanes(t), 1, func(_ int, s vec.Span) {
					f.Store(dst.At(0), s, f.Add(f.Load(t, dst.At(0), s), f.Load(t, src.At(0), s)))
				}, func(elements int) { f.Advance(vec.Imm(elements*t.Size()), dst, src) })
			})
		},
	}
}

// conversion names the Go function that converts an element.
func (t transfer) conversion() string {
	if t.to == t.from {
		return fmt.Sprintf("same[%s]", goTypes[t.to])
	}
	return fmt.Sprintf("%vTo%v", map[vec.Type]string{vec.F16: "f16", vec.BF16: "bf16", vec.F32: "f32"}[t.from], t.to)
}

type copyEmitter struct {
	*vec.Func
	transfer
	box record
}

// choose emits a loop for each kind of row, and the tests that pick one.
func (e *copyEmitter) choose() {
	lanes := e.Lanes(e.lane())
	e.If(e.box.get("DstStep").Equal(vec.Imm(e.to.Size())), func() {
		e.If(e.box.get("SrcStep").Equal(vec.Imm(e.from.Size())), func() {
			for span := lanes; span > 1; span /= 2 {
				e.If(e.box.get("Columns").AtLeast(vec.Imm(span)), func() { e.spans(span, 1) })
			}
		})
		e.If(e.box.get("SrcStep").Equal(vec.Imm(2*e.from.Size())), func() {
			for span := lanes; span*e.lane().Size() >= 16; span /= 2 {
				e.If(e.box.get("Columns").Greater(vec.Imm(span)), func() { e.spans(span, 2) })
			}
		})
	})
	e.If(e.box.get("DstRow").Equal(vec.Imm(e.to.Size())), func() {
		e.If(e.box.get("SrcStep").Equal(vec.Imm(e.from.Size())), func() {
			e.If(e.box.get("Rows").AtLeast(vec.Imm(lanes)), func() {
				e.If(e.box.get("Columns").AtLeast(vec.Imm(lanes)), e.transpose)
			})
		})
	})
	dstStep, srcStep := e.box.get("DstStep"), e.box.get("SrcStep")
	e.eachRow(func(dst, src vec.Int) {
		dst, src = e.IntVar(dst), e.IntVar(src)
		e.Repeat(e.box.get("Columns"), func() {
			e.StoreAs(e.to, dst.At(0), vec.Whole(1), e.Load(e.from, src.At(0), vec.Whole(1)))
			e.Advance(dstStep, dst)
			e.Advance(srcStep, src)
		})
	})
}

func (e *copyEmitter) eachRow(row func(dst, src vec.Int)) {
	dstPlane, srcPlane := e.box.get("Dst"), e.box.get("Src")
	e.Repeat(e.box.get("Planes"), func() {
		dst, src := e.IntVar(dstPlane), e.IntVar(srcPlane)
		e.Repeat(e.box.get("Rows"), func() {
			row(dst, src)
			e.Advance(e.box.get("DstRow"), dst)
			e.Advance(e.box.get("SrcRow"), src)
		})
		e.Advance(e.box.get("DstPlane"), dstPlane)
		e.Advance(e.box.get("SrcPlane"), srcPlane)
	})
}

// spans copies every step'th element, span at a time, and returns. A row's last span overlaps the one before.
func (e *copyEmitter) spans(span, step int) {
	last := e.SubInt(e.box.get("Columns"), vec.Imm(span))
	lastDst, lastSrc := e.MulInt(last, vec.Imm(e.to.Size())), e.MulInt(last, vec.Imm(step*e.from.Size()))
	e.eachRow(func(dst, src vec.Int) {
		to, from := e.IntVar(vec.Imm(0)), e.IntVar(src)
		e.While(to.Less(lastDst), func() {
			e.StoreAs(e.to, dst.At(0).Plus(to), vec.Whole(span), e.read(from.At(0), span, step, false))
			e.Advance(vec.Imm(span*e.to.Size()), to)
			e.Advance(vec.Imm(span*step*e.from.Size()), from)
		})
		e.StoreAs(e.to, dst.At(0).Plus(lastDst), vec.Whole(span), e.read(src.At(0).Plus(lastSrc), span, step, true))
	})
	e.Return()
}

// read takes every step'th element. Nothing may follow the last of a row, so there pairs begin an element early.
func (e *copyEmitter) read(a vec.Addr, span, step int, atEnd bool) vec.Vec {
	load := func(first int) vec.Vec {
		return e.LoadAs(e.lane(), e.from, a.Plus(vec.Imm(first*e.from.Size())), vec.Whole(span))
	}
	switch {
	case step == 1:
		return load(0)
	case atEnd:
		return e.Unzip(load(-1), load(span-1), true)
	}
	return e.Unzip(load(0), load(span), false)
}

func (t transfer) lane() vec.Type { return vec.Widest(t.to, t.from) }
