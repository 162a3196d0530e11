package main

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// stencilFields are those of conv.Stencil.
var stencilFields = slices.Concat(boxFields, []string{
	"Middle", "Right", "Weights", "WeightsPlane", "Start", "ReLU", "Next", "NextPlane",
})

const stencilSize = 3

func stencilRoutine(lane vec.Type) vec.Routine {
	return vec.Routine{
		Name: fmt.Sprint("stencil", lane), Signature: "(stencil unsafe.Pointer)", Fallback: fmt.Sprintf("stencilFallback[%s]", goTypes[lane]),
		Body: func(f *vec.Func) {
			e := stencilEmitter{Func: f, lane: lane, stencil: record{f, f.Arg("stencil"), stencilFields}}
			f.IfElse(e.stencil.get("ReLU").Equal(vec.Imm(0)), func() { e.planes(false) }, func() { e.planes(true) })
		},
	}
}

// A stencilEmitter walks down columns one vector wide, so that each load serves three rows of outputs.
type stencilEmitter struct {
	*vec.Func
	lane    vec.Type
	stencil record

	weights [stencilSize * stencilSize]vec.Vec
	start   vec.Vec
	ahead   [2]vec.Int // run through the next plane's destination, and through Next
}

func (e *stencilEmitter) planes(relu bool) {
	s, size := e.stencil, e.lane.Size()
	s.repeat("Planes", func() {
		weights := s.get("Weights")
		for i := range e.weights {
			e.weights[i] = e.Broadcast(e.lane, weights.At(i*size))
		}
		e.start = e.Broadcast(e.lane, s.get("Start").At(0))
		e.ahead = [...]vec.Int{e.AddInt(s.get("Dst"), s.get("DstPlane")), s.get("Next")}
		position := e.IntVar(vec.Imm(0))
		e.Loop(func() vec.Cond {
			// The last column overlaps the one before.
			last := e.AddInt(e.MulInt(s.get("Columns"), vec.Imm(size)), vec.Imm(-e.Bytes()))
			e.If(position.Greater(last), func() { e.SetInt(position, last) })
			e.column(position, relu)
			e.Advance(vec.Imm(e.Bytes()), position)
			return position.Less(e.MulInt(s.get("Columns"), vec.Imm(size)))
		})
	}, func() {
		for _, array := range []string{"Dst", "Src", "Weights", "Next"} {
			s.add(array, s.get(array+"Plane"))
		}
		s.add("Start", vec.Imm(size))
	})
}

func (e *stencilEmitter) column(position vec.Int, relu bool) {
	s, whole := e.stencil, vec.Whole(e.Lanes(e.lane))
	dst, src := e.AddInt(s.get("Dst"), position), e.AddInt(s.get("Src"), position)
	dstRow, srcRow := s.get("DstRow"), s.get("SrcRow")
	taps := []vec.Int{vec.Imm(0), s.get("Middle"), s.get("Right")}
	// take adds a row of pixels to the totals, of which the i'th has had i rows already.
	take := func(totals ...vec.Vec) []vec.Vec {
		for x, tap := range taps {
			pixels := e.Load(e.lane, src.At(0).Plus(tap), whole)
			for y := range totals {
				totals[y] = e.MulAdd(e.weights[y*stencilSize+x], pixels, totals[y])
			}
		}
		e.Advance(srcRow, src)
		return totals
	}
	begun := take(e.start, take(e.start)[0])
	second, third := e.Var(begun[0]), e.Var(begun[1])
	e.Repeat(s.get("Rows"), func() {
		totals := take(e.start, second, third)
		if relu {
			totals[2] = e.AtLeast(totals[2], e.Zero(e.lane))
		}
		e.Store(dst.At(0), whole, totals[2])
		e.Set(third, totals[1])
		e.Set(second, totals[0])
		e.Advance(dstRow, dst)
		for _, p := range e.ahead {
			e.Prefetch(p.At(0))
			e.Advance(vec.Imm(e.Bytes()), p)
		}
	})
}
