package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

const wordBytes = 4

// The words of a matrix.Tile.
const (
	fieldRows = 8 * iota
	fieldCols
	fieldDepth
	fieldA
	fieldARow
	fieldRuns
	fieldOffsets
	fieldB
	fieldBStep
	fieldBNext
	fieldC
	fieldCRow
	fieldAdds
	fieldRow
	fieldPanel
	fieldRun
	fieldRegion
	fieldRegions
)

// The words of a matrix.region.
const (
	regionAt = 8 * iota
	regionBytes
	regionRow
	regionRows
	regionBurst
	regionDone
	regionSize
)

// An emitter writes one routine. The counters of its outer loops are in the Tile, for want of registers.
type emitter struct {
	*vec.Func
	unit
	tile vec.Int
}

func (e emitter) field(offset int) vec.Int { return e.LoadInt(e.tile.At(offset)) }

// increase adds to a number in memory, and returns the sum.
func (e emitter) increase(a vec.Addr, by vec.Int) vec.Int {
	sum := e.AddInt(e.LoadInt(a), by)
	e.StoreInt(a, sum)
	return sum
}

func (e emitter) lanes() int { return e.Bytes() / wordBytes }

func (e emitter) hasTiles() bool { return e.mostRows > e.rows }

// microkernel emits the loops over the blocks of a Tile: along the rows, and then down.
func (e emitter) microkernel() {
	if e.hasTiles() {
		e.configureTiles()
	}
	e.StoreInt(e.tile.At(fieldRow), vec.Imm(0))
	if e.tier == vec.AVX512 && e.words == 1 {
		e.wideBlocks()
	}
	for rows := e.mostRows; rows > 0; rows -= e.rows {
		e.while(func() vec.Cond { return e.rowsLeft().AtLeast(vec.Imm(rows)) }, func() {
			e.across(rows)
			e.increase(e.tile.At(fieldRow), vec.Imm(rows))
		})
	}
	if e.hasTiles() {
		e.ReleaseTiles()
	}
}

// wideBlocks takes exactly four panels of float32 in blocks of six rows, which need fewer loads than two blocks of two panels.
// It leaves a multiple of the usual rows.
func (e emitter) wideBlocks() {
	const rows, panels, together = 6, 4, 4
	e.If(e.field(fieldCols).Equal(vec.Imm(panels*e.lanes())), func() {
		e.StoreInt(e.tile.At(fieldPanel), vec.Imm(0))
		e.while(func() vec.Cond { return e.rowsLeft().AtLeast(vec.Imm(together * rows)) }, func() {
			e.Loop(func() vec.Cond {
				e.block(e, rows, panels)
				return e.AndInt(e.increase(e.tile.At(fieldRow), vec.Imm(rows)), vec.Imm(e.rows-1)).Greater(vec.Imm(0))
			})
		})
	})
}

func (e emitter) rowsLeft() vec.Int { return e.SubInt(e.field(fieldRows), e.field(fieldRow)) }

func (e emitter) across(rows int) {
	e.StoreInt(e.tile.At(fieldPanel), vec.Imm(0))
	for panels := e.panels; panels > 0; panels-- {
		e.while(func() vec.Cond {
			left := e.SubInt(e.field(fieldCols), e.MulInt(e.field(fieldPanel), vec.Imm(e.lanes())))
			if panels == 3 { // two blocks of two panels are faster than one of three and one of one
				e.If(left.Equal(vec.Imm(4*e.lanes())), func() { e.SetInt(left, vec.Imm(0)) })
			}
			return left.AtLeast(vec.Imm(panels * e.lanes()))
		}, func() {
			e.block(e, rows, panels)
			e.increase(e.tile.At(fieldPanel), vec.Imm(panels))
		})
	}
}

// while is [vec.Func.While] for a condition that is computed anew each time.
func (e emitter) while(holds func() vec.Cond, body func()) {
	e.If(holds(), func() {
		e.Loop(func() vec.Cond {
			body()
			return holds()
		})
	})
}

// scaled returns the pointer in one field, moved by a counter times a distance.
func (e emitter) scaled(pointer, counter, distance int) vec.Int {
	return e.AddInt(e.MulInt(e.field(counter), e.field(distance)), e.field(pointer))
}

func (e emitter) blockOfB() vec.Int { return e.scaled(fieldB, fieldPanel, fieldBNext) }

func (e emitter) blockOfC() vec.Int {
	return e.AddInt(e.scaled(fieldC, fieldRow, fieldCRow), e.MulInt(e.field(fieldPanel), vec.Imm(e.Bytes())))
}

// kLoop emits the loops over the runs of A, and along each. begin gets a run's first word, and returns what emits a step over some words.
func (e emitter) kLoop(begin func(a vec.Int) (step func(words int))) {
	e.StoreInt(e.tile.At(fieldRun), vec.Imm(0))
	e.Loop(func() vec.Cond {
		offset := e.LoadInt(e.AddInt(e.ShlInt(e.field(fieldRun), 3), e.field(fieldOffsets)).At(0))
		step, left := begin(e.AddInt(e.scaled(fieldA, fieldRow, fieldARow), offset)), e.field(fieldDepth)
		e.Chunks(left, e.step, func() {
			step(e.step)
			e.prefetchBurst()
		})
		if e.words < e.step {
			e.Chunks(left, e.words, func() { step(e.words) })
		}
		return e.increase(e.tile.At(fieldRun), vec.Imm(1)).Less(e.field(fieldRuns))
	})
}

// prefetchBurst asks for the next few lines of the Tile's regions.
func (e emitter) prefetchBurst() {
	r := e.AddInt(e.field(fieldRegion), e.tile)
	at := func(field int) vec.Addr { return r.At(fieldRegions + field) }
	e.If(e.LoadInt(at(regionBurst)).Greater(vec.Imm(0)), func() {
		line := e.AddInt(e.LoadInt(at(regionAt)), e.LoadInt(at(regionDone)))
		left := e.LoadInt(at(regionBurst))
		e.DoWhile(left.Greater(vec.Imm(0)), func() {
			e.PrefetchFar(line.At(0))
			e.Advance(vec.Imm(vec.CacheLine), line)
			e.Advance(vec.Imm(-vec.CacheLine), left)
		})
		e.If(e.increase(at(regionDone), e.LoadInt(at(regionBurst))).AtLeast(e.LoadInt(at(regionBytes))), func() {
			e.StoreInt(at(regionDone), vec.Imm(0))
			e.increase(at(regionAt), e.LoadInt(at(regionRow)))
			e.If(e.increase(at(regionRows), vec.Imm(-1)).Equal(vec.Imm(0)), func() {
				e.increase(e.tile.At(fieldRegion), vec.Imm(regionSize))
			})
		})
	})
}
