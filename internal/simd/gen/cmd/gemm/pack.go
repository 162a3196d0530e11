package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// pack emits the copy of B's rows into panels at C. It takes several rows at a time,
// so that the reads run along memory and the writes fill runs of lines.
func (e emitter) pack() {
	src, dst, left := e.field(fieldB), e.field(fieldC), e.field(fieldDepth)
	for _, rows := range []int{4, 1} {
		e.Chunks(left, rows, func() {
			e.packRows(rows, e.IntVar(src), e.IntVar(dst))
			e.Advance(e.MulInt(e.field(fieldBStep), vec.Imm(rows)), src)
			e.Advance(vec.Imm(rows*e.vectors*e.Bytes()), dst)
		})
	}
}

func (e emitter) packRows(rows int, src, dst vec.Int) {
	b, left := e.rowPointers(src, fieldBStep, rows), e.field(fieldCols)
	width, whole := e.width(), vec.Whole(e.lanes())
	move := func(i, j int, s vec.Span) {
		v := e.LoadAs(e.lane, e.stored, b.At(i, j*e.lanes()*e.stored.Size()), s)
		e.Store(dst.At((i*e.vectors+j)*e.Bytes()), whole, v)
	}
	ahead := e.AddInt(e.field(fieldAhead), src)
	e.Chunks(left, width, func() {
		line := e.IntVar(ahead)
		for i := range rows {
			for j := range e.vectors {
				if at := j * e.lanes() * e.stored.Size(); at%vec.CacheLine == 0 {
					e.Prefetch(line.At(at))
				}
				move(i, j, whole)
			}
			if i < rows-1 {
				e.Advance(b.Steps[1], line)
			}
		}
		e.Advance(vec.Imm(width*e.stored.Size()), append(b.Bases, ahead)...)
		e.Advance(e.field(fieldCNext), dst)
	})
	column := func(s vec.Span) {
		for i := range rows {
			move(i, 0, s)
		}
	}
	e.Chunks(left, e.lanes(), func() {
		column(whole)
		e.Advance(vec.Imm(e.lanes()*e.stored.Size()), b.Bases...)
		e.Advance(vec.Imm(e.Bytes()), dst)
	})
	e.If(left.Greater(vec.Imm(0)), func() { column(e.First(left, e.lanes())) })
}

// transpose emits the transposition of a run of squares of B into C.
func (e emitter) transpose() {
	src, dst, whole := e.field(fieldB), e.field(fieldC), vec.Whole(e.lanes())
	bStep, cRow, ahead := e.field(fieldBStep), e.field(fieldCRow), e.field(fieldAhead)
	cAhead := e.field(fieldCAhead)
	e.Repeat(e.field(fieldDepth), func() {
		rows, from, to := make([]vec.Vec, e.lanes()), e.IntVar(src), e.IntVar(dst)
		for i := range rows {
			rows[i] = e.LoadAs(e.lane, e.stored, from.At(0), whole)
			e.Prefetch(from.At(0).Plus(ahead))
			e.Advance(bStep, from)
		}
		for _, column := range e.Transpose(rows) {
			e.Store(to.At(0), whole, column)
			e.Prefetch(to.At(0).Plus(cAhead))
			e.Advance(cRow, to)
		}
		e.Advance(e.field(fieldBNext), src)
		e.Advance(e.field(fieldCNext), dst)
	})
}
