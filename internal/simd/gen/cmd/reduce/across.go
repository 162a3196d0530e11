package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// across emits a pass over lines that lie side by side. Each lane of a vector belongs to a line of its own.
func (e *emitter) across() {
	lanes, left := e.Lanes(e.lane), e.field(lineCount)
	e.line = e.IntVar(vec.Imm(0))
	for _, vectors := range []int{e.mostVectors(), 1} {
		e.Chunks(left, vectors*lanes, func() {
			e.columns(vectors, vec.Whole(lanes))
			e.Advance(vec.Imm(vectors*lanes), e.line)
		})
	}
	e.If(left.Greater(vec.Imm(0)), func() { e.columns(1, e.First(left, lanes)) })
}

// mostVectors returns how many vectors of lines have their state in registers at once.
func (e *emitter) mostVectors() int {
	state := e.given
	if e.monoid != nil {
		state += len(e.monoid.identity(e))
	}
	if e.Registers() < 32 && (state > 2 || e.isLong()) {
		return 2
	}
	return 4
}

func (e *emitter) broadcastWeight(p vec.Int) vec.Vec {
	if e.src == e.lane {
		return e.Broadcast(e.lane, p.At(0))
	}
	return e.Convert(e.lane, e.Broadcast(e.src, p.At(0)).Low())
}

// columns emits the walk down some vectors of lines.
func (e *emitter) columns(vectors int, s vec.Span) {
	lines := each(vectors, func(i int) values {
		return e.prepared(func(p vec.Int) vec.Vec { return e.Load(e.lane, p.At(i*e.Bytes()), s) })
	})
	totals := each(vectors, func(int) values { return e.newTotals() })
	eachTotal := func(do func(total vec.Vec, at vec.Addr)) {
		for t := range totals[0] {
			p := e.ofLine(firstTotal.nth(t))
			for i := range vectors {
				do(totals[i][t], p.At(i*e.Bytes()))
			}
		}
	}
	if e.monoid != nil {
		e.If(e.field(resume).HasBit(0), func() {
			eachTotal(func(total vec.Vec, at vec.Addr) { e.Set(total, e.Load(total.Type(), at, s)) })
		})
	}

	c := e.newCursor(e.ofLineAs(e.src, srcData), e.ofLineAs(e.dst, dstData))
	e.Repeat(e.field(lineLength), func() {
		e.prefetch(c, vectors)
		weights := each(e.weights, func(w int) vec.Vec { return e.broadcastWeight(c.weights[w]) })
		visit := e.eagerly(vectors, func(i int) values {
			return e.visit(c, i, s, element{position: c.position, line: lines[i], weights: weights})
		})
		for i := range vectors {
			if terms := visit(i); e.scans {
				e.Set(lines[i][1], e.Add(lines[i][1], terms[0]))
				e.store(c, i, s, e.Add(lines[i][0], lines[i][1]))
			} else {
				e.accumulate(totals[i], terms)
			}
		}
		if e.Advance(e.field(srcStep), c.x); e.writes() {
			e.Advance(e.field(dstStep), c.y)
		}
		e.passPositions(c, 1)
	})
	for i := 0; i < vectors && e.scans; i++ {
		totals[i] = twoSum(e, lines[i][0], lines[i][1])
	}
	eachTotal(func(total vec.Vec, at vec.Addr) { e.Store(at, s, total) })
}
