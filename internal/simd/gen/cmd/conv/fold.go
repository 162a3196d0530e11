package main

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// microkernelFields are those of conv.Microkernel.
var microkernelFields = []string{
	"Sums", "SumsRow", "Vectors", "Source", "Taps", "Count", "InThrees", "Weights", "WeightsRow", "WeightsAhead", "Start", "ReLU",
	"Ahead", "AheadRow", "Next", "NextRow", "Groups", "SourceGroup",
}

const (
	unroll        = 8  // taps
	unrolledBytes = 48 // of weights, when taps come in threes
)

// A fold is a routine that takes a conv.Microkernel.
type fold struct {
	lane     vec.Type
	rows     int
	combine  func(f *vec.Func, total, x vec.Vec) vec.Vec // nil to add the products with weights
	identity float64
}

func (d fold) routine(stem, fallback string) vec.Routine {
	return vec.Routine{
		Name: fmt.Sprint(stem, d.lane), Signature: "(microkernel unsafe.Pointer)", Fallback: fallback,
		Body: func(f *vec.Func) {
			e := foldEmitter{Func: f, fold: d, microkernel: record{f, f.Arg("microkernel"), microkernelFields}}
			if d.rows == 1 {
				e.eachGroup()
			} else {
				e.sweep()
			}
		},
	}
}

// A foldEmitter covers the rows with tiles whose totals stay in registers.
type foldEmitter struct {
	*vec.Func
	fold
	microkernel record
	position    vec.Int   // of the tile, in bytes
	filters     []vec.Int // the end of each row's weights
}

func (e *foldEmitter) eachGroup() {
	e.microkernel.repeat("Groups", e.sweep, func() {
		for _, array := range []string{"Sums", "Weights", "Ahead", "Next"} {
			e.microkernel.add(array, e.microkernel.get(array+"Row"))
		}
		e.microkernel.add("Source", e.microkernel.get("SourceGroup"))
		e.microkernel.add("Start", vec.Imm(e.lane.Size()))
	})
}

func (e *foldEmitter) sweep() {
	if e.combine == nil {
		end := e.AddInt(e.microkernel.get("Weights"), e.weightBytes())
		for range e.rows {
			e.filters = append(e.filters, end)
			end = e.AddInt(end, e.microkernel.get("WeightsRow"))
		}
	}
	e.position = e.IntVar(vec.Imm(0))
	widest := e.widest()
	left := e.microkernel.get("Vectors")
	e.While(left.Greater(vec.Imm(0)), func() {
		width := e.IntVar(left)
		e.If(left.Greater(vec.Imm(widest)), func() {
			e.SetInt(width, vec.Imm(widest))
			// A last tile of one vector would wait on its few totals.
			e.If(left.Equal(vec.Imm(widest+1)), func() { e.SetInt(width, vec.Imm(widest/2+1)) })
		})
		for vectors := widest; vectors > 0; vectors-- {
			e.If(width.Equal(vec.Imm(vectors)), func() {
				e.tile(vectors)
				e.Advance(vec.Imm(vectors*e.Bytes()), e.position)
				e.Advance(vec.Imm(-vectors), left)
			})
		}
	})
}

// widest returns the most vectors in a tile. Each takes a register for every row and one for the source. A weight takes the last.
func (e *foldEmitter) widest() int { return min(8, (e.Registers()-1)/(e.rows+1)) }

func (e *foldEmitter) weightBytes() vec.Int {
	return e.MulInt(e.microkernel.get("Count"), vec.Imm(e.lane.Size()))
}

// eachRow calls visit with the tile's address in each row of an array.
func (e *foldEmitter) eachRow(array string, visit func(row int, p vec.Int)) {
	p, step := e.AddInt(e.microkernel.get(array), e.position), e.microkernel.get(array+"Row")
	for row := range e.rows {
		if row > 0 {
			e.Advance(step, p)
		}
		visit(row, p)
	}
}

func (e *foldEmitter) tile(vectors int) {
	whole := vec.Whole(e.Lanes(e.lane))
	totals := e.begin(vectors)
	prefetch := func(_ int, p vec.Int) {
		for at := 0; at < vectors*e.Bytes(); at += vec.CacheLine {
			e.Prefetch(p.At(at))
		}
	}
	e.eachRow("Ahead", prefetch)
	e.If(e.microkernel.get("Next").Equal(vec.Imm(0)).Not(), func() { e.eachRow("Next", prefetch) })
	e.takeTaps(totals)
	e.If(e.microkernel.get("Start").Equal(vec.Imm(0)), func() {
		combine := e.combine
		if combine == nil {
			combine = (*vec.Func).Add
		}
		e.eachRow("Sums", func(row int, p vec.Int) {
			for i, total := range totals[row] {
				e.Set(total, combine(e.Func, total, e.Load(e.lane, p.At(i*e.Bytes()), whole)))
			}
		})
	})
	if e.combine == nil {
		e.If(e.microkernel.get("ReLU").Greater(vec.Imm(0)), func() {
			for _, total := range slices.Concat(totals...) {
				e.Set(total, e.AtLeast(total, e.Zero(e.lane)))
			}
		})
	}
	e.eachRow("Sums", func(row int, p vec.Int) {
		for i, total := range totals[row] {
			e.Store(p.At(i*e.Bytes()), whole, total)
		}
	})
}

// takeTaps emits the loop over the taps. The tiles that do most of a convolution's work have unrolled ones before it.
// Those spare every instruction that they can, since a core that runs two threads is short of slots to issue them.
func (e *foldEmitter) takeTaps(totals [][]vec.Vec) {
	size, whole := e.lane.Size(), vec.Whole(e.Lanes(e.lane))
	source, tap := e.AddInt(e.microkernel.get("Source"), e.position), e.microkernel.get("Taps")
	weight := e.SubInt(vec.Imm(0), e.weightBytes()) // counts up to 0

	// loop takes some taps in each iteration. One entry of the table serves a tap from each of the sources.
	loop := func(taps int, sources ...vec.Int) {
		e.While(weight.Less(vec.Imm((1-taps)*size)), func() {
			if taps > 1 {
				e.If(e.position.Equal(vec.Imm(0)), func() {
					ahead := e.AddInt(e.microkernel.get("WeightsAhead"), weight)
					for _, filter := range e.filters {
						e.Prefetch(filter.At(0).Plus(ahead))
					}
				})
			}
			var offset vec.Int
			for k := range taps {
				if k%len(sources) == 0 {
					offset = e.LoadInt(tap.At(8 * k))
				}
				pixels := e.sum(sources[k%len(sources)], offset)
				e.step(totals,
					func(row int) vec.Vec { return e.Broadcast(e.lane, e.filters[row].At(k*size).Plus(weight)) },
					func(i int) vec.Vec { return e.Load(e.lane, pixels.Plus(vec.Imm(i*e.Bytes())), whole) })
			}
			e.Advance(vec.Imm(8*taps), tap)
			e.Advance(vec.Imm(size*taps), weight)
		})
	}
	if e.rows >= 4 && len(totals[0]) >= e.widest()-1 {
		if e.rows == 4 { // more leave too few registers
			e.If(e.microkernel.get("InThrees").Greater(vec.Imm(0)), func() {
				loop(unrolledBytes/size, source, e.AddInt(e.LoadInt(tap.At(8)), source), e.AddInt(e.LoadInt(tap.At(16)), source))
			})
		}
		loop(unroll, source)
	}
	loop(1, source)
}

// sum returns the address base + offset. It takes no instruction where a load can add both to a constant for nothing.
func (e *foldEmitter) sum(base, offset vec.Int) vec.Addr {
	if e.Tier() == vec.NEON || e.rows == 1 {
		return e.AddInt(base, offset).At(0)
	}
	return base.At(0).Plus(offset)
}

// begin returns the variables that hold a tile's totals, by row.
func (e *foldEmitter) begin(vectors int) [][]vec.Vec {
	totals := make([][]vec.Vec, e.rows)
	for row := range totals {
		for range vectors {
			totals[row] = append(totals[row], e.Var(e.Const(e.lane, e.identity)))
		}
	}
	start := e.microkernel.get("Start")
	e.If(start.Equal(vec.Imm(0)).Not(), func() {
		for row := range totals {
			first := e.Broadcast(e.lane, start.At(row*e.lane.Size()))
			for _, total := range totals[row] {
				e.Set(total, first)
			}
		}
	})
	return totals
}

// step takes one tap into the totals.
func (e *foldEmitter) step(totals [][]vec.Vec, weight, load func(i int) vec.Vec) {
	if e.combine != nil {
		for i, total := range totals[0] {
			e.Set(total, e.combine(e.Func, total, load(i)))
		}
		return
	}
	pixels := make([]vec.Vec, len(totals[0]))
	for i := range pixels {
		pixels[i] = load(i)
	}
	for row := range totals {
		w := weight(row)
		for i, total := range totals[row] {
			e.Set(total, e.MulAdd(w, pixels[i], total))
		}
	}
}
