package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// vectorLoop is kLoop for a unit with vector registers. Its body takes some words of A, from the k'th of a step of count.
func (e emitter) vectorLoop(rows, panels, words int, body func(a vec.RowPointers, k, count int, b vec.RowPointers, bStep vec.Int)) {
	b, bStep := e.RowPointers(e.blockOfB(), e.field(fieldBNext), panels), e.field(fieldBStep)
	e.kLoop(func(first vec.Int) func(int) {
		a := e.RowPointers(first, e.field(fieldARow), rows)
		return func(count int) {
			for k := 0; k < count; k += words {
				body(a, k, count, b, bStep)
				for range words {
					e.Advance(bStep, b.Bases...)
				}
			}
			e.Advance(vec.Imm(count*wordBytes), a.Bases...)
		}
	})
}

// storeSums writes a block of C, or adds to it.
func (e emitter) storeSums(sums [][]vec.Vec) {
	whole := vec.Whole(e.lanes())
	each := func(body func(a vec.Addr, sum vec.Vec)) {
		c, step := e.blockOfC(), e.field(fieldCRow)
		for _, row := range sums {
			for j, sum := range row {
				body(c.At(j*e.Bytes()), sum)
			}
			e.Advance(step, c)
		}
	}
	e.If(e.field(fieldAdds).HasBit(0), func() {
		each(func(a vec.Addr, sum vec.Vec) { e.Set(sum, e.Add(sum, e.Load(vec.F32, a, whole))) })
	})
	each(func(a vec.Addr, sum vec.Vec) { e.Store(a, whole, sum) })
}

// dotBlock multiplies vectors of B by words of A.
func (e emitter) dotBlock(rows, panels int) {
	sums := e.Accumulators(vec.F32, rows, panels)
	e.vectorLoop(rows, panels, 1, func(a vec.RowPointers, k, _ int, b vec.RowPointers, _ vec.Int) {
		var vectors []vec.Vec
		for j := range panels {
			vectors = append(vectors, e.Load(vec.BF16, b.At(j, 0), vec.Whole(e.Lanes(vec.BF16))))
		}
		for i, row := range sums {
			if panels == 1 {
				e.DotBroadcast(row[0], vectors[0], vec.BF16, a.At(i, k*wordBytes))
				continue
			}
			word := e.Broadcast(vec.U32, a.At(i, k*wordBytes)).As(vec.BF16)
			for j, sum := range row {
				e.Dot(sum, vectors[j], word)
			}
		}
	})
	e.storeSums(sums)
}

// floatBlock is dotBlock for float32. NEON multiplies by a lane, so a row of A takes one load for a step.
func (e emitter) floatBlock(rows, panels int) {
	sums, whole := e.Accumulators(vec.F32, rows, panels), vec.Whole(e.lanes())
	words := make([]vec.Vec, rows)
	e.vectorLoop(rows, panels, 1, func(a vec.RowPointers, k, count int, b vec.RowPointers, _ vec.Int) {
		loadB := func(j int) vec.Vec { return e.Load(vec.F32, b.At(j, 0), whole) }
		if e.Tier() != vec.NEON || count < e.lanes() {
			e.AddOuter(sums, func(i int) vec.Vec { return e.Broadcast(vec.F32, a.At(i, k*wordBytes)) }, loadB)
			return
		}
		for i := 0; i < rows && k == 0; i++ {
			words[i] = e.Load(vec.F32, a.At(i, 0), whole)
		}
		for j := range panels {
			factor := loadB(j)
			for i, row := range sums {
				e.Set(row[j], e.MulAddLane(factor, words[i], k, row[j]))
			}
		}
	})
	e.storeSums(sums)
}

// mmlaBlock multiplies two words of two rows by those of two columns. Its sums are squares of 2×2 until they are stored.
func (e emitter) mmlaBlock(rows, panels int) {
	squares := e.Accumulators(vec.F32, rows/2, 2*panels)
	e.vectorLoop(rows, panels, 2, func(a vec.RowPointers, k, _ int, b vec.RowPointers, bStep vec.Int) {
		var pairs []vec.Vec
		for i := 0; i < rows; i += 2 {
			words := func(row int) vec.Vec { return e.Load(vec.F32, a.At(row, k*wordBytes), vec.Whole(2)) }
			pairs = append(pairs, e.Join(words(i), words(i+1)).As(vec.BF16))
		}
		next := vec.RowPointers{Bases: []vec.Int{e.AddInt(b.Bases[0], bStep)}, Steps: b.Steps}
		for j := range panels {
			left, right := e.Zip(e.Load(vec.F32, b.At(j, 0), vec.Whole(4)), e.Load(vec.F32, next.At(j, 0), vec.Whole(4)))
			for i, pair := range pairs {
				e.DotHalves(squares[i][2*j], pair, left.As(vec.BF16))
				e.DotHalves(squares[i][2*j+1], pair, right.As(vec.BF16))
			}
		}
	})
	sums := make([][]vec.Vec, rows)
	for i, row := range squares {
		for j := range panels {
			upper, lower := e.Zip(row[2*j].As(vec.F64), row[2*j+1].As(vec.F64))
			sums[2*i], sums[2*i+1] = append(sums[2*i], upper.As(vec.F32)), append(sums[2*i+1], lower.As(vec.F32))
		}
	}
	e.storeSums(sums)
}

func (e emitter) dotSpin()  { e.vectorSpin(e.Dot, 1) }
func (e emitter) mmlaSpin() { e.vectorSpin(e.DotHalves, 2) }

// vectorSpin emits a whole block's products over Depth words, with no loads. One instruction takes some words.
func (e emitter) vectorSpin(dot func(sums, a, b vec.Vec), words int) {
	sums, zero := e.Accumulators(vec.F32, e.mostRows, e.panels), e.Var(e.Zero(vec.BF16))
	e.Chunks(e.field(fieldDepth), words, func() {
		for _, row := range sums {
			for _, sum := range row {
				dot(sum, zero, zero)
			}
		}
	})
}
