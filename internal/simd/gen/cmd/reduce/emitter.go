package main

import (
	"math/bits"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// A field is the offset of a field of reduce.Tile.
type field int

const (
	srcData field = 8 * iota
	srcLine
	srcStep
	dstData
	dstLine
	dstStep
	lineCount
	lineLength
	firstPosition
	resume
	ahead
	firstTotal
	_
	firstGiven
	_
	_
	firstWeight
	_
	count
	_
	epsilon
)

// nth returns an element of the array of pointers that starts at f.
func (f field) nth(i int) field { return f + field(8*i) }

// An emitter writes one pass for one type and tier.
type emitter struct {
	*vec.Func
	pass
	lane     vec.Type // to compute in
	src, dst vec.Type // in memory; the weights are like src
	tile     vec.Int
	line     vec.Int // the index of the current line
	paired   bool    // see canPair
}

// A cursor points at an element and at what goes with it.
type cursor struct {
	x, y, ahead vec.Int
	weights     []vec.Int
	position    vec.Vec
	evens       vec.Vec // results that wait for the odd ones
}

func (e *emitter) field(f field) vec.Int { return e.LoadInt(e.tile.At(int(f))) }

// scalar reads a reduce.Scalar.
func (e *emitter) scalar(f field) vec.Vec {
	if e.lane == vec.F32 {
		f += 8
	}
	return e.Broadcast(e.lane, e.tile.At(int(f)))
}

func (e *emitter) writes() bool { return e.result != nil || e.scans }

// ofLine returns the address of the current line's value in one of the tile's arrays.
func (e *emitter) ofLine(array field) vec.Int {
	return e.ofLineAs(e.lane, array)
}

func (e *emitter) ofLineAs(t vec.Type, array field) vec.Int {
	p := e.ShlInt(e.line, bits.TrailingZeros(uint(t.Size())))
	e.Advance(e.field(array), p)
	return p
}

// prepared returns what the elements of some lines need, given a way to read those lines' values.
func (e *emitter) prepared(read func(p vec.Int) vec.Vec) values {
	given := each(e.given, func(i int) vec.Vec { return read(e.ofLine(firstGiven.nth(i))) })
	if e.scans {
		given[1] = e.Var(given[1]) // the running sum
	}
	if e.prepare == nil {
		return given
	}
	return e.prepare(e, given)
}

// newTotals returns variables that start as the identity.
func (e *emitter) newTotals() values {
	if e.monoid == nil {
		return nil
	}
	identity := e.monoid.identity(e)
	return each(len(identity), func(i int) vec.Vec { return e.Var(identity[i]) })
}

func (e *emitter) accumulate(totals, terms values) {
	if e.monoid != nil {
		e.assign(totals, e.monoid.join(e, totals, terms))
	}
}

func (e *emitter) assign(variables, from values) {
	for i, v := range variables {
		e.Set(v, from[i])
	}
}

// newCursor returns a cursor at the first position of the lines that start at src and dst.
func (e *emitter) newCursor(src, dst vec.Int) *cursor {
	c := &cursor{x: e.IntVar(src), ahead: e.field(ahead)}
	if e.writes() {
		c.y = e.IntVar(dst)
	}
	c.weights = each(e.weights, func(i int) vec.Int { return e.field(firstWeight.nth(i)) })
	if e.numbered {
		c.position = e.Broadcast(e.lane.Int(), e.tile.At(int(firstPosition)))
	}
	return c
}

// passPositions advances c's weights and position, but not its pointers into the tile.
func (e *emitter) passPositions(c *cursor, n int) {
	e.Advance(vec.Imm(n*e.src.Size()), c.weights...)
	if e.numbered {
		e.Set(c.position, e.Add(c.position, e.Const(e.lane.Int(), float64(n))))
	}
}

func (e *emitter) prefetch(c *cursor, vectors int) {
	for at := 0; vectors > 1 && at < vectors*e.Lanes(e.lane)*e.src.Size(); at += vec.CacheLine {
		e.Prefetch(c.x.At(at).Plus(c.ahead))
	}
}

// visit emits the work on the i'th vector from c, and returns its terms.
func (e *emitter) visit(c *cursor, i int, s vec.Span, el element) values {
	el.x = e.load(c.x, i, s)
	if e.result != nil {
		el.x = e.result(e, el)
		e.store(c, i, s, el.x)
	}
	if e.terms != nil {
		return e.terms(e, el)
	}
	return values{el.x}
}

// isLong reports whether an element takes so long a chain of instructions that several should be interleaved.
func (e *emitter) isLong() bool { return e.result != nil && e.monoid != nil }
