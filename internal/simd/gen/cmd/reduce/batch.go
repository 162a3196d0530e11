package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// longestBatched is the length up to which joining a line's lanes costs too much to do for each line alone.
const longestBatched = 128

// batches emits the part of a pass along that takes short lines as many at a time as a vector has lanes.
// It moves src on and counts lines down. A line's last vector is read whole, so the last lines are always left over.
func (e *emitter) batches(src, lines vec.Int) {
	lanes, length, stride := e.Lanes(e.lane), e.field(lineLength), e.field(srcLine)
	e.If(length.Less(vec.Imm(longestBatched+1)), func() {
		e.If(stride.AtLeast(e.MulInt(length, vec.Imm(e.src.Size()))), func() {
			fewest := e.IntVar(vec.Imm(lanes + 1))
			e.If(length.Less(vec.Imm(lanes)), func() { e.SetInt(fewest, vec.Imm(2*lanes)) })
			e.While(lines.AtLeast(fewest), func() {
				e.Store(e.ofLine(firstTotal).At(0), vec.Whole(lanes), e.joinEach(e.batch(src, stride, length)))
				e.Advance(e.MulInt(stride, vec.Imm(lanes)), src)
				e.Advance(vec.Imm(-lanes), lines)
				e.Advance(vec.Imm(lanes), e.line)
			})
		})
	})
}

// batch returns a vector of partial totals for each line of a batch.
func (e *emitter) batch(src, stride, length vec.Int) values {
	lanes := e.Lanes(e.lane)
	x, left, distance := e.IntVar(src), e.IntVar(length), e.field(ahead)
	eachLine := func(do func(i int, terms values)) {
		p := e.IntVar(x)
		for i := range lanes {
			if i%2 == 0 {
				e.Prefetch(p.At(0).Plus(distance))
			}
			do(i, e.visit(&cursor{x: p}, 0, vec.Whole(lanes), element{}))
			e.Advance(stride, p)
		}
	}
	totals := each(lanes, func(int) vec.Vec { return e.newTotals()[0] })
	e.Chunks(left, lanes, func() {
		eachLine(func(i int, terms values) { e.accumulate(totals[i:i+1], terms) })
		e.Advance(vec.Imm(lanes*e.src.Size()), x)
	})
	e.If(left.Greater(vec.Imm(0)), func() {
		inLine := e.Less(e.Iota(e.lane.Int()), e.BroadcastInt(e.lane.Int(), left))
		eachLine(func(i int, terms values) {
			e.accumulate(totals[i:i+1], values{e.Select(inLine, terms[0], e.monoid.identity(e)[0])})
		})
	})
	return totals
}

// joinEach returns the vector whose lane i is the total of all the lanes of vectors[i].
func (e *emitter) joinEach(vectors values) vec.Vec {
	for group := 1; len(vectors) > 1; group *= 2 {
		inFirst := e.Equal(e.inSecondGroup(group).As(e.lane.Int()), e.Zero(e.lane.Int()))
		vectors = each(len(vectors)/2, func(i int) vec.Vec {
			a, b := vectors[2*i], vectors[2*i+1]
			return e.monoid.join(e, values{e.Select(inFirst, a, b)}, values{e.Swap(e.Select(inFirst, b, a), group)})[0]
		})
	}
	return vectors[0]
}
