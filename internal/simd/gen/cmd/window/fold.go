package main

import (
	"fmt"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// stripFields are those of window.Strip.
var stripFields = []string{
	"Sums", "SumsRow", "Vectors", "Source", "Taps", "Count", "Weights", "WeightsRow", "Start", "Ahead", "AheadRow",
	"Groups", "SourceGroup", "Next", "NextRow",
}

const cacheLine = 64

// A fold is a routine that computes a window.Strip.
type fold struct {
	lane    vec.Type
	rows    int
	combine func(f *vec.Func, total, x vec.Vec) vec.Vec // nil to add the products with weights
}

func (d fold) routine(stem, twin string) vec.Routine {
	return vec.Routine{
		Name: fmt.Sprint(stem, d.lane), Signature: "(strip unsafe.Pointer)", Twin: twin,
		Body: func(f *vec.Func) {
			e := foldEmitter{Func: f, fold: d, strip: record{f, f.Arg("strip"), stripFields}}
			if d.rows == 1 {
				e.eachGroup()
			} else {
				e.sweep()
			}
		},
	}
}

// A foldEmitter covers a strip with tiles whose totals stay in registers.
type foldEmitter struct {
	*vec.Func
	fold
	strip    record
	position vec.Int   // of the tile, in bytes
	filters  []vec.Int // the end of each row's weights
}

func (e *foldEmitter) eachGroup() {
	e.strip.repeat("Groups", e.sweep, func() {
		for _, array := range []string{"Sums", "Weights", "Ahead", "Next"} {
			e.strip.add(array, e.strip.get(array+"Row"))
		}
		e.strip.add("Source", e.strip.get("SourceGroup"))
		e.strip.add("Start", vec.Imm(e.lane.Size()))
	})
}

func (e *foldEmitter) sweep() {
	if e.combine == nil {
		end := e.AddInt(e.strip.get("Weights"), e.weightBytes())
		for range e.rows {
			e.filters = append(e.filters, end)
			end = e.AddInt(end, e.strip.get("WeightsRow"))
		}
	}
	e.position = e.IntVar(vec.Imm(0))
	// Each vector of a tile takes a register for every row and one for the source. A weight takes the last.
	widest := min(8, (e.Registers()-1)/(e.rows+1))
	left := e.strip.get("Vectors")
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

func (e *foldEmitter) weightBytes() vec.Int {
	return e.MulInt(e.strip.get("Count"), vec.Imm(e.lane.Size()))
}

// eachRow calls visit with the tile's address in each row of an array.
func (e *foldEmitter) eachRow(array string, visit func(row int, p vec.Int)) {
	p, step := e.AddInt(e.strip.get(array), e.position), e.strip.get(array+"Row")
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
		for at := 0; at < vectors*e.Bytes(); at += cacheLine {
			e.Prefetch(p.At(at))
		}
	}
	if e.eachRow("Ahead", prefetch); e.rows == 1 {
		e.eachRow("Next", prefetch)
	}
	source, tap := e.AddInt(e.strip.get("Source"), e.position), e.strip.get("Taps")
	weight := e.SubInt(vec.Imm(0), e.weightBytes()) // counts up to 0
	e.While(weight.Less(vec.Imm(0)), func() {
		p := e.AddInt(e.LoadInt(tap.At(0)), source)
		e.step(totals, weight, func(i int) vec.Vec { return e.Load(e.lane, p.At(i*e.Bytes()), whole) })
		e.Advance(vec.Imm(8), tap)
		e.Advance(vec.Imm(e.lane.Size()), weight)
	})
	e.eachRow("Sums", func(row int, p vec.Int) {
		for i, total := range totals[row] {
			e.Store(p.At(i*e.Bytes()), whole, total)
		}
	})
}

// begin returns the variables that hold a tile's totals, by row.
func (e *foldEmitter) begin(vectors int) [][]vec.Vec {
	totals := make([][]vec.Vec, e.rows)
	for row := range totals {
		for range vectors {
			totals[row] = append(totals[row], e.Var(e.Zero(e.lane)))
		}
	}
	start := e.strip.get("Start")
	e.IfElse(start.Equal(vec.Imm(0)), func() {
		e.eachRow("Sums", func(row int, p vec.Int) {
			for i, total := range totals[row] {
				e.Set(total, e.Load(e.lane, p.At(i*e.Bytes()), vec.Whole(e.Lanes(e.lane))))
			}
		})
	}, func() {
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
func (e *foldEmitter) step(totals [][]vec.Vec, weight vec.Int, load func(i int) vec.Vec) {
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
	for row, filter := range e.filters {
		w := e.Broadcast(e.lane, filter.At(0).Plus(weight))
		for i, total := range totals[row] {
			e.Set(total, e.MulAdd(w, pixels[i], total))
		}
	}
}
