package main

import (
	"slices"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// streams is gemm.Streams.
const streams = 4

// dotRows leaves registers for a vector of each row of A, one of B, and the temporaries of an integer product.
func dotRows(tier vec.Tier, lane vec.Type) int {
	switch {
	case !lane.Float():
		return 2
	case tier == vec.AVX2:
		return 3
	}
	return 6
}

// dots emits the dot products of a few rows of A with runs of B's columns, a column of each run at a time.
func (e emitter) dots() {
	e.byRows(dotRows(e.Tier(), e.lane), func(rows int) {
		column, ahead := e.IntVar(vec.Imm(0)), e.field(fieldAhead)
		e.Loop(func() vec.Cond {
			sums := e.Accumulators(e.lane, rows, streams)
			e.accumulateDots(sums, column, ahead)
			e.storeDots(sums, column)
			e.Advance(vec.Imm(1), column)
			return column.Less(e.field(fieldCols))
		})
	})
}

func (e emitter) accumulateDots(sums [][]vec.Vec, column, ahead vec.Int) {
	b := e.rowPointers(e.AddInt(e.MulInt(column, e.field(fieldBNext)), e.field(fieldB)), fieldBApart, streams)
	a := e.rowPointers(e.field(fieldA), fieldARow, len(sums))
	step := func(v int, s vec.Span, first, end int) {
		factors := make([]vec.Vec, end-first)
		for i := range factors {
			factors[i] = e.Load(e.lane, a.At(first+i, v*e.Bytes()), s)
		}
		for j := range streams {
			other := e.LoadAs(e.lane, e.stored, b.At(j, v*e.lanes()*e.stored.Size()), s)
			for i, row := range sums[first:end] {
				e.Set(row[j], e.MulAdd(factors[i], other, row[j]))
			}
		}
	}
	advance := func(elements int) {
		e.Advance(vec.Imm(elements*e.lane.Size()), a.Bases...)
		e.Advance(vec.Imm(elements*e.stored.Size()), b.Bases...)
	}
	left, perLine, whole := e.field(fieldDepth), vec.CacheLine/e.stored.Size(), vec.Whole(e.lanes())
	e.Chunks(left, perLine, func() {
		e.prefetchLines(b, streams, ahead)
		e.Advance(e.field(fieldLookPace), ahead)
		for v := range perLine / e.lanes() {
			step(v, whole, 0, len(sums))
		}
		advance(perLine)
	})
	if perLine > e.lanes() {
		e.Chunks(left, e.lanes(), func() {
			step(0, whole, 0, len(sums))
			advance(e.lanes())
		})
	}
	e.If(left.Greater(vec.Imm(0)), func() {
		// A partial load takes a register of its own.
		part, most := e.First(left, e.lanes()), e.Registers()-len(sums)*streams-2
		for first := 0; first < len(sums); first += most {
			step(0, part, first, min(first+most, len(sums)))
		}
	})
}

func (e emitter) storeDots(sums [][]vec.Vec, column vec.Int) {
	totals, together := make([][]vec.Vec, len(sums)), min(streams, 16/e.lane.Size())
	for i, row := range sums {
		for part := range slices.Chunk(row, together) {
			totals[i] = append(totals[i], e.Totals(part...))
		}
	}
	e.scale(totals)
	for i, row := range totals { // each total goes to the first lane of a vector
		totals[i] = nil
		for _, v := range row {
			lanes := []vec.Vec{v}
			for group := 1; group < together; group *= 2 {
				for _, lane := range lanes {
					lanes = append(lanes, e.Swap(lane, group))
				}
			}
			totals[i] = append(totals[i], lanes...)
		}
	}
	offsets := []vec.Int{vec.Imm(0), e.field(fieldCNext)}
	for j := 2; j < streams; j++ {
		offsets = append(offsets, e.AddInt(offsets[j-1], offsets[1]))
	}
	e.storeSums(totals, column, func(row vec.Int, j int) (vec.Addr, vec.Span) { return row.At(0).Plus(offsets[j]), vec.Whole(1) })
}
