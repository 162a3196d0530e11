// Command conv generates the assembly of package conv.
package main

import (
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

//go:generate go run .

var goTypes = map[vec.Type]string{vec.F32: "float32", vec.F64: "float64"}

func main() {
	var folds, copies, panels []vec.Routine
	for _, t := range []vec.Type{vec.F32, vec.F64} {
		for _, rows := range []int{1, 2, 4, 6} {
			fallback := fmt.Sprintf("mulAddFallback[%s](%d)", goTypes[t], rows)
			folds = append(folds, fold{lane: t, rows: rows}.routine(fmt.Sprint("mulAdd", rows), fallback))
		}
		folds = append(folds,
			fold{lane: t, rows: 1, combine: (*vec.Func).Add}.routine("sum", fmt.Sprintf("sumFallback[%s]", goTypes[t])),
			fold{lane: t, rows: 1, combine: (*vec.Func).Max, identity: math.Inf(-1)}.routine("max", fmt.Sprintf("maxFallback[%s]", goTypes[t])),
			stencilRoutine(t),
		)
		copies = append(copies, transfer{t, t}.routine(), addRoutine(t))
		panels = append(panels, panelRoutine(t), transfer{t, t}.packRoutine())
	}
	for _, half := range []vec.Type{vec.F16, vec.BF16} {
		copies = append(copies, transfer{to: vec.F32, from: half}.routine(), transfer{to: half, from: vec.F32}.routine())
		panels = append(panels, transfer{to: vec.F32, from: half}.packRoutine())
	}
	out := vec.Package{Dir: "../../../conv", Generator: "internal/simd/gen/cmd/conv"}
	groups := []vec.Group{{Name: "fold", Routines: folds}, {Name: "copy", Routines: copies}, {Name: "panel", Routines: append(panels, sparseRoutines...)}, {Name: "channelwise", Routines: channelwiseRoutines()}}
	groups = append(groups, vec.Group{Name: "weigh", Routines: []vec.Routine{weighRoutine(vec.F32), weighRoutine(vec.F64)}})
	if err := out.Write(groups...); err != nil {
		log.Fatal(err)
	}
}

// A record is the address of a struct whose fields all take 8 bytes.
type record struct {
	f      *vec.Func
	base   vec.Int
	fields []string
}

func (r record) address(field string) vec.Addr {
	index := slices.Index(r.fields, field)
	if index < 0 {
		panic("no field " + field)
	}
	return r.base.At(8 * index)
}

func (r record) get(field string) vec.Int { return r.f.LoadInt(r.address(field)) }

// element returns one of an array that begins at a field.
func (r record) element(field string, i int) vec.Int {
	return r.f.LoadInt(r.address(field).Plus(vec.Imm(8 * i)))
}

func (r record) add(field string, n vec.Int) {
	r.f.StoreInt(r.address(field), r.f.AddInt(r.get(field), n))
}

// repeat runs body as many times as a field says, at least once, and returns from the routine.
// advance runs only between two iterations, so that no pointer in the record leaves its array.
func (r record) repeat(field string, body, advance func()) {
	left := r.get(field)
	r.f.Loop(func() vec.Cond {
		body()
		r.f.Advance(vec.Imm(-1), left)
		r.f.If(left.Less(vec.Imm(1)), r.f.Return)
		advance()
		return left.Greater(vec.Imm(0))
	})
}
