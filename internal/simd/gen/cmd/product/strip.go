package main

import (
	"math/bits"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// aheadOfB is in bytes: a few steps down a packed panel, or a few panels along a matrix that is read in place.
const aheadOfB = 512

// strip emits the product of a few rows of A with every panel of B, as sums of outer products.
func (e emitter) strip() {
	e.byRows(e.rows, func(rows int) {
		column, panel := e.IntVar(vec.Imm(0)), e.field(fieldB)
		needs := func(vectors int) vec.Cond {
			return e.columnsFrom(column).Greater(vec.Imm((vectors - 1) * e.lanes()))
		}
		// A thin strip takes several panels at once, to have sums enough to hide their latency.
		const enoughSums = 8
		for panels := 1 << (bits.Len(uint(max(1, enoughSums/(rows*e.vectors)))) - 1); panels > 0; panels /= 2 {
			e.If(needs(panels*e.vectors), func() {
				e.Loop(func() vec.Cond {
					e.block(shape{rows, panels * e.vectors}, column, panel)
					e.Advance(e.MulInt(e.field(fieldBNext), vec.Imm(panels)), panel)
					return needs(panels * e.vectors)
				})
			})
		}
		for vectors := e.vectors - 1; vectors > 0; vectors-- {
			e.If(needs(vectors), func() { e.block(shape{rows, vectors}, column, panel) })
		}
	})
}

func (e emitter) columnsFrom(column vec.Int) vec.Int { return e.SubInt(e.field(fieldCols), column) }

// block emits the product with some vectors of B, of the last of which any part may be wanted, and advances column.
func (e emitter) block(s shape, column, panel vec.Int) {
	e.eachRow(fieldC, column, s.rows, func(_ int, row vec.Int) {
		for at := 0; at < s.vectors*e.Bytes(); at += cacheLine {
			e.Prefetch(row.At(at + cacheLine - 1))
		}
	})
	sums := e.accumulators(s.rows, s.vectors)
	e.accumulate(sums, column, panel)
	e.scale(sums)
	whole := vec.Whole(e.lanes())
	last := e.SubInt(e.columnsFrom(column), vec.Imm((s.vectors-1)*e.lanes()))
	endWith := func(end vec.Span) {
		e.deliver(sums, column, func(row vec.Int, j int) (vec.Addr, vec.Span) {
			if j == s.vectors-1 {
				return row.At(j * e.Bytes()), end
			}
			return row.At(j * e.Bytes()), whole
		})
	}
	e.IfElse(last.AtLeast(vec.Imm(e.lanes())), func() { endWith(whole) }, func() { endWith(e.First(last, e.lanes())) })
	e.Advance(vec.Imm(s.vectors*e.lanes()), column)
}

// accumulate emits the loops over Depth: an unrolled one for rows of A that are dense, and one for any.
func (e emitter) accumulate(sums [][]vec.Vec, column, panel vec.Int) {
	a := e.lines(e.field(fieldA), fieldARow, len(sums))
	b := e.lines(e.IntVar(panel), fieldBNext, (len(sums[0])+e.vectors-1)/e.vectors)
	left, bStep, size := e.field(fieldDepth), e.field(fieldBStep), e.lane.Size()
	step := func(k int) {
		// Each operand is loaded at its first use, and the loops are ordered so that the fewer stay in registers.
		elements, row := make([]*vec.Vec, len(sums)), make([]*vec.Vec, len(sums[0]))
		for at := range len(elements) * len(row) {
			i, j := at/len(row), at%len(row)
			if len(elements) < len(row) {
				i, j = at%len(elements), at/len(elements)
			}
			if row[j] == nil {
				row[j] = new(e.loadB(b, j))
			}
			if elements[i] == nil {
				elements[i] = new(e.Broadcast(e.lane, a.at(i, k*size)))
			}
			e.Set(sums[i][j], e.MulAdd(*elements[i], *row[j], sums[i][j]))
		}
		e.Advance(bStep, b.bases...)
	}
	unroll := 4
	if e.Tier() == vec.NEON {
		unroll = e.lanes()
	}
	e.If(e.field(fieldAStep).Equal(vec.Imm(size)), func() {
		prefetch := e.prefetcher(a, len(sums), column, left, unroll)
		e.Chunks(left, unroll, func() {
			prefetch()
			if e.Tier() == vec.NEON {
				e.stepByLanes(sums, a, b, bStep)
			} else {
				for k := range unroll {
					step(k)
				}
			}
			e.Advance(vec.Imm(unroll*size), a.bases...)
		})
	})
	aStep := e.field(fieldAStep)
	e.Chunks(left, 1, func() {
		step(0)
		e.Advance(aStep, a.bases...)
	})
}

// prefetcher returns what an iteration of the unrolled loop does to fetch the next strip of A.
// Where the panels are many, each fetches one row. Where they are few, the first fetches them all.
func (e emitter) prefetcher(a lines, rows int, column, left vec.Int, unroll int) func() {
	width := e.vectors * e.lanes()
	row := e.AddInt(e.ShrInt(column, bits.Len(uint(width-1))), vec.Imm(e.rows))
	ahead := e.MulInt(row, e.field(fieldAhead))
	return func() {
		e.Prefetch(a.at(0, 0).Plus(ahead))
		e.If(column.Equal(vec.Imm(0)), func() {
			e.If(e.AndInt(left, vec.Imm(cacheLine/e.lane.Size()-unroll)).Equal(vec.Imm(0)), func() { // once for each line
				e.If(e.field(fieldCols).Less(vec.Imm(e.rows*width)), func() { e.prefetchLines(a, rows, ahead) })
			})
		})
	}
}

// stepByLanes emits as many steps as a vector has lanes. NEON multiplies by a lane, so a row of A takes one load.
func (e emitter) stepByLanes(sums [][]vec.Vec, a, b lines, bStep vec.Int) {
	rows := make([]vec.Vec, len(sums))
	for i := range rows {
		rows[i] = e.Load(e.lane, a.at(i, 0), vec.Whole(e.lanes()))
	}
	for k := range e.lanes() {
		for j := range sums[0] {
			factor := e.loadB(b, j)
			for i, row := range rows {
				e.Set(sums[i][j], e.MulAddLane(factor, row, k, sums[i][j]))
			}
		}
		e.Advance(bStep, b.bases...)
	}
}

// loadB returns the j'th vector of a row of some panels.
func (e emitter) loadB(panels lines, j int) vec.Vec {
	panel, at := j/e.vectors, j%e.vectors*e.Bytes()
	if at%cacheLine == 0 {
		e.Prefetch(panels.at(panel, at+aheadOfB))
	}
	return e.Load(e.lane, panels.at(panel, at), vec.Whole(e.lanes()))
}

// spin emits Depth steps of a whole block's multiply-adds, with no loads.
func (e emitter) spin() {
	sums, factor := e.accumulators(e.rows, e.vectors), e.scalar(fieldAlpha)
	e.Repeat(e.field(fieldDepth), func() {
		for _, row := range sums {
			for _, sum := range row {
				e.Set(sum, e.MulAdd(factor, factor, sum))
			}
		}
	})
}
