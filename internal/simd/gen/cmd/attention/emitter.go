package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// An emitter writes a routine that computes in one type, and reads the cache or the mask in another.
type emitter struct {
	*vec.Func
	lane, stored vec.Type
}

func (e emitter) lanes() int      { return e.Lanes(e.lane) }
func (e emitter) whole() vec.Span { return vec.Whole(e.lanes()) }

func (e emitter) load(a vec.Addr) vec.Vec { return e.Load(e.lane, a, e.whole()) }

// times returns n * factor.
func (e emitter) times(n vec.Int, factor int) vec.Int { return e.MulInt(n, vec.Imm(factor)) }

// bytes returns the size of as many lanes as an argument counts.
func (e emitter) bytes(argument string) vec.Int { return e.times(e.Arg(argument), e.lane.Size()) }

// cases emits body(n) for the n in 1..most at which value is n*unit.
func (e emitter) cases(value vec.Int, unit, most int, body func(n int)) {
	for n := most; n > 0; n-- {
		e.If(value.Equal(vec.Imm(n*unit)), func() {
			body(n)
			e.Return()
		})
	}
}

// prefetch asks for what lies ahead of some evenly spaced lines.
func (e emitter) prefetch(first, stride vec.Int, lines int) {
	next := e.AddInt(e.Arg("ahead"), first)
	for line := range lines {
		if line > 0 {
			e.Advance(stride, next)
		}
		e.Prefetch(next.At(0))
	}
}
