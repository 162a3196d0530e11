package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// dotRows is product.DotRows.
const dotRows = 4

// dots emits the dot products of a few rows of A with every column of B, several columns at a time.
func (e emitter) dots() {
	e.byRows(dotRows, func(rows int) {
		const temporaries = 2
		most := min(4, (e.Registers()-rows-temporaries)/rows)
		column := e.IntVar(vec.Imm(0))
		for _, cols := range []int{most, 1} {
			remain := func() vec.Cond { return e.columnsFrom(column).AtLeast(vec.Imm(cols)) }
			e.If(remain(), func() {
				e.Loop(func() vec.Cond {
					e.dotBlock(rows, cols, column)
					return remain()
				})
			})
		}
	})
}

func (e emitter) dotBlock(rows, cols int, column vec.Int) {
	sums := e.accumulators(rows, cols)
	b := e.lines(e.AddInt(e.MulInt(column, e.field(fieldBNext)), e.field(fieldB)), fieldBNext, cols)
	a := e.lines(e.field(fieldA), fieldARow, rows)
	step := func(v int, s vec.Span) {
		factors := make([]vec.Vec, rows)
		for i := range factors {
			factors[i] = e.Load(e.lane, a.at(i, v*e.Bytes()), s)
		}
		for j := range cols {
			other := e.LoadAs(e.lane, e.stored, b.at(j, v*e.lanes()*e.stored.Size()), s)
			for i, factor := range factors {
				e.Set(sums[i][j], e.MulAdd(factor, other, sums[i][j]))
			}
		}
	}
	advance := func(elements int) {
		e.Advance(vec.Imm(elements*e.lane.Size()), a.bases...)
		e.Advance(vec.Imm(elements*e.stored.Size()), b.bases...)
	}
	left, perLine := e.field(fieldDepth), cacheLine/e.stored.Size()
	// The lines of the next columns are asked for in address order, which memory serves fastest.
	ahead := e.AddInt(e.field(fieldAhead), b.bases[0])
	e.Chunks(left, perLine, func() {
		for j := range cols {
			e.Prefetch(ahead.At(j * cacheLine))
		}
		e.Advance(vec.Imm(cols*cacheLine), ahead)
		for v := range perLine / e.lanes() {
			step(v, vec.Whole(e.lanes()))
		}
		advance(perLine)
	})
	if perLine > e.lanes() {
		e.Chunks(left, e.lanes(), func() {
			step(0, vec.Whole(e.lanes()))
			advance(e.lanes())
		})
	}
	e.If(left.Greater(vec.Imm(0)), func() { step(0, e.First(left, e.lanes())) })
	for _, row := range sums {
		for _, sum := range row {
			e.Set(sum, e.Fold(sum, e.Add))
		}
	}
	e.scale(sums)
	e.deliver(sums, column, e.lane.Size(), func(int) vec.Span { return vec.Whole(1) })
	e.Advance(vec.Imm(cols), column)
}
