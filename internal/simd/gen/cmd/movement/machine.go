package main

import (
	"fmt"
	"slices"
)

type (
	// A gpr is a general register. They count from 1, so that 0 can mean none.
	gpr int
	// A vreg is a vector register.
	vreg int
	// An address is base + index + offset, plus the offset of a struct field if one is named as in go_asm.h.
	address struct {
		base, index gpr
		offset      int
		field       string
	}
	// A value is a gpr, an int, or the address of a word.
	value any
)

// block holds the routine's argument throughout.
const block gpr = 1

// stack is the address of frameSize bytes of scratch memory.
var stack = address{}

const frameSize = 2 * lineSize

const (
	lineSize = 64
	laneSize = 16
	gprs     = 14 // x86 has the fewest of both kinds
	vregs    = 16
)

func at(base gpr) address                { return address{base: base} }
func field(name string) address          { return address{base: block, field: "Block_" + name} }
func (a address) plus(bytes int) address { a.offset += bytes; return a }
func (a address) by(index gpr) address   { a.index = index; return a }

// A machine is an instruction set, reduced to what moving bytes needs. Destinations come first.
type machine interface {
	begin(name string, vector int)
	end()
	text() []byte

	label(name string)
	jump(label string)
	// branch jumps if "a relation b" holds for signed numbers. Relations are spelt as in Go.
	branch(a gpr, relation string, b value, label string)
	// compute does "d operator x", for the operators = += -= &= *= of Go, and /= by a power of two.
	compute(d gpr, operator string, x value)

	// load and store move 1, 2, 4, 8 or 16 bytes, or more if a register holds them.
	load(size int, d vreg, from address)
	store(size int, to address, s vreg)
	// stream is store past the caches. to must be aligned to size.
	stream(size int, to address, s vreg)
	fence()
	prefetch(a address)
	broadcast(width int, d vreg, from address)
	// loadLane sets one 16-byte lane, and may clear later ones.
	loadLane(lane int, d vreg, from address)
	storeLane(lane int, to address, s vreg)
	// storeHigh stores bytes 8 to 15.
	storeHigh(to address, s vreg)
	// zip interleaves the elements in the low or high halves of each lane of a and b.
	zip(size, width int, high bool, d, a, b vreg)
	// lookUp sets each byte of d to the byte of d's own lane that index names, or to 0 for 0x80.
	lookUp(size int, d, index vreg)
	or(size int, d, s vreg)
}

// An emitter adds registers and control flow to a machine, for one routine.
type emitter struct {
	machine
	vector int
	labels int
	taken  gpr // general registers in use, after block
	busy   [vregs]bool
}

// newGPR returns a register that holds x, and is reserved until the enclosing scope ends.
func (e *emitter) newGPR(x value) gpr {
	e.taken++
	if block+e.taken > gprs {
		panic("out of general registers")
	}
	if x != nil {
		e.compute(block+e.taken, "=", x)
	}
	return block + e.taken
}

func (e *emitter) newVector() vreg {
	v := slices.Index(e.busy[:], false)
	if v < 0 {
		panic("out of vector registers")
	}
	e.busy[v] = true
	return vreg(v)
}

func (e *emitter) release(v vreg) { e.busy[v] = false }

// scope emits body, and then frees the registers that it took.
func (e *emitter) scope(body func()) {
	taken, busy := e.taken, e.busy
	body()
	e.taken, e.busy = taken, busy
}

func (e *emitter) newLabel(purpose string) string {
	e.labels++
	return fmt.Sprint(purpose, e.labels)
}

var negations = map[string]string{"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}

// when emits an if statement.
func (e *emitter) when(a gpr, relation string, b value, body func()) {
	skip := e.newLabel("skip")
	e.branch(a, negations[relation], b, skip)
	e.scope(body)
	e.label(skip)
}

// doWhile emits a loop whose test comes last.
func (e *emitter) doWhile(a gpr, relation string, b value, body func()) {
	loop := e.newLabel("loop")
	e.label(loop)
	e.scope(body)
	e.branch(a, relation, b, loop)
}

// eachGroup emits a loop that takes size from left, for as long as it can.
func (e *emitter) eachGroup(left gpr, size int, body func()) {
	e.when(left, ">=", size, func() {
		e.doWhile(left, ">=", size, func() {
			body()
			e.compute(left, "-=", size)
		})
	})
}

// A switchCase is taken if its relation holds.
type switchCase struct {
	relation string
	than     value
	body     func()
}

// choose emits the first case whose relation holds of x, or else otherwise, which may be nil.
func (e *emitter) choose(x gpr, cases []switchCase, otherwise func()) {
	done := e.newLabel("done")
	for _, a := range cases {
		e.when(x, a.relation, a.than, func() {
			a.body()
			e.jump(done)
		})
	}
	if otherwise != nil {
		e.scope(otherwise)
	}
	e.label(done)
}

// transfer copies size bytes, a power of two, with put as its store.
func (e *emitter) transfer(size int, to, from address, put func(int, address, vreg)) {
	e.scope(func() {
		piece := min(size, e.vector)
		held := make([]vreg, size/piece)
		for i := range held {
			held[i] = e.newVector()
			e.load(piece, held[i], from.plus(i*piece))
		}
		for i, v := range held {
			put(piece, to.plus(i*piece), v)
		}
	})
}

func (e *emitter) copy(size int, to, from address) { e.transfer(size, to, from, e.store) }

// copyEnds copies n bytes, from size to twice that, as two pieces that may overlap.
func (e *emitter) copyEnds(size int, to, from, n gpr) {
	e.copy(size, at(to), at(from))
	e.copy(size, at(to).by(n).plus(-size), at(from).by(n).plus(-size))
}
