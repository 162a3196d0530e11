package main

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// The words of a gemm.Tile.
const (
	fieldRows = 8 * iota
	fieldCols
	fieldDepth
	fieldA
	fieldARow
	fieldAStep
	fieldB
	fieldBStep
	fieldBNext
	fieldBApart
	fieldC
	fieldCRow
	fieldCNext
	fieldAddend
	fieldAddendRow
	fieldRowBias
	fieldAhead
	fieldCAhead
	fieldLookAt
	fieldLookPanel
	fieldLookLine
	fieldLookPace
	fieldAlpha // a float64 and then a float32
	_
	fieldBeta
)

// An emitter writes one routine.
type emitter struct {
	*vec.Func
	shape
	stored, lane vec.Type // of B, and of everything else
	tile         vec.Int
}

func (e emitter) field(offset int) vec.Int { return e.LoadInt(e.tile.At(offset)) }

func (e emitter) lanes() int { return e.Lanes(e.lane) }

func (e emitter) width() int { return e.vectors * e.lanes() }

// scalar returns Alpha or Beta in every lane.
func (e emitter) scalar(offset int) vec.Vec {
	if e.lane == vec.F32 {
		offset += 8
	}
	return e.Broadcast(e.lane, e.tile.At(offset))
}

// byRows emits body for each count of rows up to most, to run when the tile has as many.
func (e emitter) byRows(most int, body func(rows int)) {
	for rows := most; rows > 1; rows-- {
		e.If(e.field(fieldRows).Equal(vec.Imm(rows)), func() {
			body(rows)
			e.Return()
		})
	}
	body(1)
}

// rowPointers is [vec.Func.RowPointers] with the stride in a field, which a single row does not load.
func (e emitter) rowPointers(first vec.Int, stepField, count int) vec.RowPointers {
	stride := vec.Imm(0)
	if count > 1 {
		stride = e.field(stepField)
	}
	return e.RowPointers(first, stride, count)
}

// prefetchLines asks for the memory some bytes past each line's position.
func (e emitter) prefetchLines(l vec.RowPointers, count int, ahead vec.Int) {
	for i, base := range l.Bases {
		later := e.AddInt(base, ahead)
		for _, step := range l.Steps[:min(vec.RowsPerBase, count-i*vec.RowsPerBase)] {
			e.Prefetch(later.At(0).Plus(step))
		}
	}
}

// eachRow calls body with a pointer to each row of C or Addend, from a column on. A row's step follows its pointer.
func (e emitter) eachRow(field int, column vec.Int, rows int, body func(i int, row vec.Int)) {
	row, step := e.field(field), e.field(field+8)
	e.Advance(e.MulInt(column, vec.Imm(e.lane.Size())), row)
	for i := range rows {
		if body(i, row); i < rows-1 {
			e.Advance(step, row)
		}
	}
}

// scale multiplies the sums by Alpha and adds RowBias. Integers have neither.
func (e emitter) scale(sums [][]vec.Vec) {
	if !e.lane.Float() {
		return
	}
	e.If(e.field(fieldAlpha).Equal(vec.Imm(int(math.Float64bits(1)))).Not(), func() {
		alpha := e.scalar(fieldAlpha)
		for _, row := range sums {
			for _, sum := range row {
				e.Set(sum, e.Mul(sum, alpha))
			}
		}
	})
	biases := e.field(fieldRowBias)
	e.If(biases.Equal(vec.Imm(0)).Not(), func() {
		for i, row := range sums {
			bias := e.Broadcast(e.lane, biases.At(i*e.lane.Size()))
			for _, sum := range row {
				e.Set(sum, e.Add(sum, bias))
			}
		}
	})
}

// storeSums adds Beta times Addend to the sums and stores them in C. place finds the j'th of a row.
func (e emitter) storeSums(sums [][]vec.Vec, column vec.Int, place func(row vec.Int, j int) (vec.Addr, vec.Span)) {
	e.If(e.field(fieldAddend).Equal(vec.Imm(0)).Not(), func() {
		add := e.Add // for integers Beta is 1
		if e.lane.Float() {
			beta := e.scalar(fieldBeta)
			add = func(addend, sum vec.Vec) vec.Vec { return e.MulAdd(beta, addend, sum) }
		}
		e.eachRow(fieldAddend, column, len(sums), func(i int, row vec.Int) {
			for j, sum := range sums[i] {
				at, span := place(row, j)
				e.Set(sum, add(e.Load(e.lane, at, span).Widened(e.lanes()), sum))
			}
		})
	})
	e.eachRow(fieldC, column, len(sums), func(i int, row vec.Int) {
		for j, sum := range sums[i] {
			at, span := place(row, j)
			e.Store(at, span, sum)
		}
	})
}
