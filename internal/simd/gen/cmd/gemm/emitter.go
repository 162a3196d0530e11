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

const cacheLine = 64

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

// accumulators returns a grid of variables that start as zero.
func (e emitter) accumulators(rows, cols int) [][]vec.Vec {
	sums := make([][]vec.Vec, rows)
	for i := range sums {
		for range cols {
			sums[i] = append(sums[i], e.Var(e.Zero(e.lane)))
		}
	}
	return sums
}

// rowPointers address evenly spaced rows with few registers: a base for every three, and two multiples of the step.
type rowPointers struct {
	bases []vec.Int
	steps []vec.Int
}

const rowsPerBase = 3

// rowPointers takes over the variable first.
func (e emitter) rowPointers(first vec.Int, stepField, count int) rowPointers {
	l := rowPointers{[]vec.Int{first}, []vec.Int{vec.Imm(0)}}
	if count > 1 {
		l.steps = append(l.steps, e.field(stepField))
	}
	if count > 2 {
		l.steps = append(l.steps, e.ShlInt(l.steps[1], 1))
	}
	for i := rowsPerBase; i < count; i += rowsPerBase {
		l.bases = append(l.bases, e.AddInt(e.AddInt(l.bases[len(l.bases)-1], l.steps[1]), l.steps[2]))
	}
	return l
}

func (l rowPointers) at(line, offset int) vec.Addr {
	return l.bases[line/rowsPerBase].At(offset).Plus(l.steps[line%rowsPerBase])
}

// prefetchLines asks for the memory some bytes past each line's position.
func (e emitter) prefetchLines(l rowPointers, count int, ahead vec.Int) {
	for i, base := range l.bases {
		later := e.AddInt(base, ahead)
		for _, step := range l.steps[:min(rowsPerBase, count-i*rowsPerBase)] {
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
