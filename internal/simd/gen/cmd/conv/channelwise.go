package main

import (
	"fmt"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// channelwiseFields are those of conv.Channelwise.
var channelwiseFields = []string{"Dst", "DstStep", "Src", "SrcStep", "Outputs", "Channels", "Taps", "Count", "Weights", "Start", "Floor", "Divisor"}

// A channelwise is a routine whose vectors run along the channels. It takes each tap in by combine, or by weights if that is nil.
type channelwise struct {
	name    string
	combine func(f *vec.Func, a, b vec.Vec) vec.Vec
	stored  vec.Type
}

func (c channelwise) routine() vec.Routine {
	return vec.Routine{
		Name: fmt.Sprint(c.name, "Channels", c.stored), Signature: "(channelwise unsafe.Pointer)", Fallback: "nil",
		Body: func(f *vec.Func) {
			r := record{f, f.Arg("channelwise"), channelwiseFields}
			dst, src, left := r.get("Dst"), r.get("Src"), r.get("Outputs")
			for _, outputs := range []int{6, 3, 1} { // several share each load of weights
				f.Chunks(left, outputs, func() {
					r.overlapping("Channels", f.Lanes(vec.F32), func(channel vec.Int) { c.vectors(r, dst, src, channel, outputs) })
					f.Advance(f.MulInt(r.get("DstStep"), vec.Imm(outputs)), dst)
					f.Advance(f.MulInt(r.get("SrcStep"), vec.Imm(outputs)), src)
				})
			}
		},
	}
}

// vectors emits one vector of channels of some outputs.
func (c channelwise) vectors(r record, dst, src, channel vec.Int, outputs int) {
	f := r.f
	whole := vec.Whole(f.Lanes(vec.F32))
	at := func(first vec.Int, size int) vec.Int { return f.AddInt(f.MulInt(channel, vec.Imm(size)), first) }
	totals, start := make([]vec.Vec, outputs), f.Load(vec.F32, at(r.get("Start"), 4).At(0), whole)
	for i := range totals {
		totals[i] = f.Var(start)
	}
	corner, step, tap := at(src, c.stored.Size()), r.get("SrcStep"), r.get("Taps")
	f.Repeat(r.get("Count"), func() {
		take := func(total, pixel vec.Vec) vec.Vec { return c.combine(f, total, pixel) }
		if c.combine == nil {
			weight := f.Load(vec.F32, at(f.AddInt(f.LoadInt(tap.At(8)), r.get("Weights")), 4).At(0), whole)
			take = func(total, pixel vec.Vec) vec.Vec { return f.MulAdd(pixel, weight, total) }
		}
		pixels := f.RowPointers(f.AddInt(f.LoadInt(tap.At(0)), corner), step, outputs)
		for i, total := range totals {
			f.Set(total, take(total, f.LoadAs(vec.F32, c.stored, pixels.At(i, 0), whole)))
		}
		f.Advance(vec.Imm(16), tap)
	})
	to := at(dst, 4)
	for _, total := range totals {
		switch c.name {
		case "mulAdd":
			total = f.AtLeast(total, f.Broadcast(vec.F32, r.address("Floor")))
		case "mean":
			total = f.Div(total, f.Broadcast(vec.F32, r.address("Divisor")))
		}
		f.Store(to.At(0), whole, total)
		f.Advance(r.get("DstStep"), to)
	}
}

func channelwiseRoutines() (routines []vec.Routine) {
	for _, stored := range []vec.Type{vec.F16, vec.BF16, vec.F32} {
		for _, c := range []channelwise{{"mulAdd", nil, stored}, {"mean", (*vec.Func).Add, stored}, {"max", (*vec.Func).Max, stored}} {
			routines = append(routines, c.routine())
		}
	}
	return routines
}
