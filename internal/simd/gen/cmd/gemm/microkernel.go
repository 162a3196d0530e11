package main

import (
	"math/bits"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// microkernel emits the product of a few rows of A with every panel of B, as sums of outer products.
func (e emitter) microkernel() {
	e.byRows(e.rows, func(rows int) {
		column, panel := e.IntVar(vec.Imm(0)), e.field(fieldB)
		needs := func(vectors int) vec.Cond {
			return e.columnsFrom(column).Greater(vec.Imm((vectors - 1) * e.lanes()))
		}
		// A tile of few rows takes several panels at once, to have enough accumulators to hide latency.
		const enoughSums = 8
		most := 1 << (bits.Len(uint(max(1, enoughSums/(rows*e.vectors)))) - 1)
		if rows == e.wideRows() {
			most = 2
		}
		for panels := most; panels > 0; panels /= 2 {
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
		for at := 0; at < s.vectors*e.Bytes(); at += vec.CacheLine {
			e.Prefetch(row.At(at + vec.CacheLine - 1))
		}
	})
	sums := e.Accumulators(e.lane, s.rows, s.vectors)
	e.accumulate(sums, column, panel)
	e.scale(sums)
	whole := vec.Whole(e.lanes())
	last := e.SubInt(e.columnsFrom(column), vec.Imm((s.vectors-1)*e.lanes()))
	endWith := func(end vec.Span) {
		e.storeSums(sums, column, func(row vec.Int, j int) (vec.Addr, vec.Span) {
			if j == s.vectors-1 {
				return row.At(j * e.Bytes()), end
			}
			return row.At(j * e.Bytes()), whole
		})
	}
	e.IfElse(last.AtLeast(vec.Imm(e.lanes())), func() { endWith(whole) }, func() { endWith(e.First(last, e.lanes())) })
	e.Advance(vec.Imm(s.vectors*e.lanes()), column)
}

// spin emits Depth steps of a whole block's multiply-adds, with no loads.
func (e emitter) spin() {
	sums, factor := e.Accumulators(e.lane, e.rows, e.vectors), e.scalar(fieldAlpha)
	e.Repeat(e.field(fieldDepth), func() {
		for _, row := range sums {
			for _, sum := range row {
				e.Set(sum, e.MulAdd(factor, factor, sum))
			}
		}
	})
}
