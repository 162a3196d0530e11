package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// One query does so little with each element of the cache that it waits for memory. On Zen 3, a block's quarters read side by side,
// with no prefetch but the CPU's own, come a third faster from the last-level cache, and half as fast again from beyond it.
const streams, logStreams = 4, 2

// ifStreamed emits a body, and a return, for one row and a block with no gaps.
func (e emitter) ifStreamed(body func()) {
	if e.Tier() != vec.AVX2 {
		return
	}
	e.If(e.Arg("rows").Equal(vec.Imm(1)), func() {
		e.If(e.Arg("stride").Equal(e.times(e.Arg("depth"), e.stored.Size())), func() {
			body()
			e.Return()
		})
	})
}

// eachStream emits together for each key of the first stream, and then alone for each that is left after the last.
// They get the key's row, and its place in an array of lanes. together also gets the distances to the next stream's.
func (e emitter) eachStream(cache, lanes vec.Int, together func(row, lane, rowsApart, lanesApart vec.Int), alone func(row, lane vec.Int)) {
	row, lane, run := e.IntVar(cache), e.IntVar(lanes), e.ShrInt(e.Arg("keys"), logStreams)
	rowsApart, lanesApart := e.MulInt(run, e.Arg("stride")), e.times(run, e.lane.Size())
	next := func() {
		e.Advance(e.Arg("stride"), row)
		e.Advance(vec.Imm(e.lane.Size()), lane)
	}
	e.Chunks(run, 1, func() {
		together(row, lane, rowsApart, lanesApart)
		next()
	})
	e.Advance(e.times(rowsApart, streams-1), row)
	e.Advance(e.times(lanesApart, streams-1), lane)
	e.Chunks(e.AndInt(e.Arg("keys"), vec.Imm(streams-1)), 1, func() {
		alone(row, lane)
		next()
	})
}

func (e emitter) scoreStreams() {
	e.eachStream(e.Arg("cache"), e.Arg("dst"), func(key, score, keysApart, scoresApart vec.Int) {
		totals := e.totals(e.dots(1, streams, key, keysApart, false)[0])
		upper, scores := e.Swap(totals, 2), e.RowPointers(e.IntVar(score), scoresApart, streams)
		for i, total := range []vec.Vec{totals, e.Swap(totals, 1), upper, e.Swap(upper, 1)} {
			e.Store(scores.At(i, 0), vec.Whole(1), total)
		}
	}, func(key, score vec.Int) {
		e.Store(score.At(0), vec.Whole(1), e.totals(e.dots(1, 1, key, key, false)[0]))
	})
}

// sumValueStreams is sumValues for one row.
func (e emitter) sumValueStreams(sums [][]vec.Vec, cache vec.Int, s vec.Span) {
	add := func(value, weight vec.Int) {
		e.AddOuter(sums,
			func(int) vec.Vec { return e.Broadcast(e.lane, weight.At(0)) },
			func(j int) vec.Vec { return e.LoadAs(e.lane, e.stored, value.At(j*e.storedBytes()), s) })
	}
	e.eachStream(cache, e.Arg("panel"), func(value, weight, valuesApart, weightsApart vec.Int) {
		value, weight = e.IntVar(value), e.IntVar(weight)
		for i := range streams {
			if i > 0 {
				e.Advance(valuesApart, value)
				e.Advance(weightsApart, weight)
			}
			add(value, weight)
		}
	}, add)
}
