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

// accumulators returns a grid of variables that start at zero.
func (e emitter) accumulators(rows, columns int) [][]vec.Vec {
	sums := make([][]vec.Vec, rows)
	for i := range sums {
		for range columns {
			sums[i] = append(sums[i], e.Var(e.Zero(e.lane)))
		}
	}
	return sums
}

// rowPointers address evenly spaced lines, with a register for every three.
type rowPointers struct {
	bases       []vec.Int
	once, twice vec.Int
}

func (e emitter) rowPointers(first, stride vec.Int, lines int) rowPointers {
	c := rowPointers{bases: []vec.Int{e.IntVar(first)}, once: stride}
	if lines > 2 {
		c.twice = e.AddInt(stride, stride)
	}
	for i := 3; i < lines; i += 3 {
		c.bases = append(c.bases, e.AddInt(e.AddInt(c.bases[i/3-1], c.twice), stride))
	}
	return c
}

func (c rowPointers) at(line, offset int) vec.Addr {
	a := c.bases[line/3].At(offset)
	switch line % 3 {
	case 1:
		return a.Plus(c.once)
	case 2:
		return a.Plus(c.twice)
	}
	return a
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
