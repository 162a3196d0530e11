package main

import (
	"math/bits"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// aheadOfB is in bytes: a few steps down a packed panel, or a few panels along a matrix that is read in place.
const aheadOfB = 512

// A kLoop emits the loops over K, the tile's Depth, for one block of accumulators.
type kLoop struct {
	emitter
	sums             [][]vec.Vec
	a, b             vec.RowPointers
	left, bStep      vec.Int // a constant bStep is that of packed panels
	hardwarePrefetch bool    // the CPU prefetches B well enough by itself
}

// accumulate emits the loops over Depth. Dense rows of A go by cache lines, if there is a Lookahead, and then by a few steps.
func (e emitter) accumulate(sums [][]vec.Vec, column, panel vec.Int) {
	d := kLoop{emitter: e, sums: sums, a: e.rowPointers(e.field(fieldA), fieldARow, len(sums))}
	d.b = e.rowPointers(e.IntVar(panel), fieldBNext, (len(sums[0])+e.vectors-1)/e.vectors)
	d.left, d.bStep = e.field(fieldDepth), e.field(fieldBStep)
	if e.lane.Float() { // integer products hide the plain loop's overhead
		e.If(e.field(fieldAStep).Equal(vec.Imm(e.lane.Size())), func() {
			if len(sums) == e.rows || d.wide() {
				e.If(e.field(fieldLookAt).Equal(vec.Imm(0)).Not(), func() { d.byLines(column) })
			}
			d.loop(min(4, e.lanes()), func(int) {})
		})
	}
	aStep := e.field(fieldAStep)
	e.Chunks(d.left, 1, func() {
		d.step(0)
		e.Advance(aStep, d.a.Bases...)
	})
}

func (d kLoop) wide() bool { return len(d.sums) == d.wideRows() && len(d.sums[0]) == 2*d.vectors }

// columns returns those of a whole block like this one.
func (d kLoop) columns() int { return max(d.width(), len(d.sums[0])*d.lanes()) }

func (d kLoop) byLines(column vec.Int) {
	d.hardwarePrefetch = d.Tier() == vec.AVX2 || d.wide() // the one reads B at half the rate, and the other has no loads to spare
	if len(d.sums[0]) >= d.vectors {
		d.If(d.field(fieldLookLine).Equal(vec.Imm(0)), func() {
			d.If(d.bStep.Equal(d.packedStep()), func() { d.sparseLines(column) })
		})
	}
	d.denseLines(column)
}

func (d kLoop) packedStep() vec.Int { return vec.Imm(d.vectors * d.Bytes()) }

func (d kLoop) perLine() int { return vec.CacheLine / d.lane.Size() }

// lookahead returns where a block starts to prefetch.
func (d kLoop) lookahead(column vec.Int) vec.Int {
	at := d.MulInt(d.ShrInt(column, bits.Len(uint(d.columns()-1))), d.field(fieldLookPanel))
	d.Advance(d.field(fieldLookAt), at)
	return at
}

// sparseLines prefetches one line for each that it goes down packed panels. It also fetches these rows of A again,
// since rows a power of two apart share their cache sets and are evicted by B.
func (d kLoop) sparseLines(column vec.Int) {
	d.bStep = d.packedStep()
	at := d.lookahead(column)
	d.If(column.AtLeast(vec.Imm(len(d.sums)*d.columns())), func() { d.SetInt(at, d.a.Bases[0]) })
	d.If(column.Equal(vec.Imm(0)), func() { // touch every row at once, so that their page-table walks overlap
		for range d.sums {
			d.Prefetch(at.At(0))
			d.Advance(d.field(fieldLookPanel), at)
		}
		d.SetInt(at, d.field(fieldLookAt))
	})
	pace := d.field(fieldLookPace)
	d.loop(d.perLine(), func(k int) {
		for i := k; i < len(d.sums); i += d.perLine() {
			d.Prefetch(d.a.At(i, vec.CacheLine))
		}
		if k == d.perLine()-1 {
			d.Prefetch(at.At(0))
			d.Advance(pace, at)
		}
	})
}

// denseLines prefetches as many lines as it reads of A.
func (d kLoop) denseLines(column vec.Int) {
	at := d.lookahead(column)
	apart := max(1, d.perLine()/len(d.sums))
	var line vec.Int
	d.loop(d.perLine(), func(k int) {
		if k == 0 {
			line = d.field(fieldLookLine)
		}
		for i := k; i < len(d.sums)*apart && k%apart == 0; i += d.perLine() {
			d.Prefetch(at.At(0))
			d.Advance(line, at)
		}
		if k == d.perLine()-1 {
			d.Advance(d.field(fieldLookPace), at)
		}
	})
}

// loop emits a loop that takes some steps along dense rows of A, and calls before ahead of each.
func (d kLoop) loop(steps int, before func(k int)) {
	d.Chunks(d.left, steps, func() {
		var rows []vec.Vec
		for k := range steps {
			if before(k); d.Tier() != vec.NEON {
				d.step(k)
				continue
			}
			if k%d.lanes() == 0 { // NEON multiplies by a lane, so a row of A takes one load
				rows = nil
				for i := range d.sums {
					rows = append(rows, d.Load(d.lane, d.a.At(i, k*d.lane.Size()), vec.Whole(d.lanes())))
				}
			}
			d.stepByLane(k, rows)
		}
		if d.Advance(vec.Imm(steps*d.lane.Size()), d.a.Bases...); d.isPacked() {
			d.Advance(vec.Imm(steps*d.vectors*d.Bytes()), d.b.Bases...)
		}
	})
}

func (d kLoop) isPacked() bool { return d.bStep == d.packedStep() }

func (d kLoop) step(k int) {
	d.AddOuter(d.sums,
		func(i int) vec.Vec { return d.Broadcast(d.lane, d.a.At(i, k*d.lane.Size())) },
		func(j int) vec.Vec { return d.loadB(k, j) })
	d.endStep()
}

func (d kLoop) stepByLane(k int, rows []vec.Vec) {
	for j := range d.sums[0] {
		factor := d.loadB(k, j)
		for i, row := range rows {
			d.Set(d.sums[i][j], d.MulAddLane(factor, row, k%d.lanes(), d.sums[i][j]))
		}
	}
	d.endStep()
}

func (d kLoop) endStep() {
	if !d.isPacked() {
		d.Advance(d.bStep, d.b.Bases...)
	}
}

// loadB returns the j'th vector of B for an iteration's k'th step.
func (d kLoop) loadB(k, j int) vec.Vec {
	panel, at := j/d.vectors, j%d.vectors*d.Bytes()
	if d.isPacked() {
		at += k * d.vectors * d.Bytes()
	}
	if at%vec.CacheLine == 0 && !d.hardwarePrefetch {
		d.Prefetch(d.b.At(panel, at+aheadOfB))
	}
	return d.Load(d.lane, d.b.At(panel, at), vec.Whole(d.lanes()))
}
