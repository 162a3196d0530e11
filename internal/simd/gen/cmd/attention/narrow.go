package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// narrowRows is the most rows in a narrow panel, as in package attention.
const narrowRows = 4

// vectorsAtOnce returns how many vectors of the cache to work on at once, so that the accumulators take half the registers.
func (e emitter) vectorsAtOnce(rows int) int {
	vectors := 8
	for vectors*rows > e.Registers()/2 {
		vectors /= 2
	}
	return vectors
}

// storedBytes returns how much of the cache fills a vector.
func (e emitter) storedBytes() int { return e.lanes() * e.stored.Size() }

func (e emitter) scoreNarrow() {
	e.ifStreamed(e.scoreStreams)
	e.cases(e.Arg("rows"), 1, narrowRows, func(rows int) {
		dst, cache, left := e.Arg("dst"), e.Arg("cache"), e.Arg("keys")
		for _, keys := range []int{min(e.vectorsAtOnce(rows), e.lanes(), 4), 1} {
			e.Chunks(left, keys, func() {
				sums := e.dots(rows, keys, cache, e.Arg("stride"), true)
				row, pitch := e.IntVar(dst), e.bytes("pitch")
				for i := range sums {
					e.Store(row.At(0), vec.Whole(keys), e.totals(sums[i]))
					e.Advance(pitch, row)
				}
				e.Advance(vec.Imm(keys*e.lane.Size()), dst)
				e.Advance(e.times(e.Arg("stride"), keys), cache)
			})
		}
	})
}

// dots returns, for each query and each of some keys, a vector whose lanes add up to their dot product.
func (e emitter) dots(rows, count int, cache, apart vec.Int, prefetches bool) [][]vec.Vec {
	sums := e.Accumulators(e.lane, rows, count)
	query, pitch := e.Arg("panel"), e.bytes("depth")
	keys := e.RowPointers(e.IntVar(cache), apart, count)
	e.Sweep(e.Arg("depth"), e.lanes(), vec.CacheLine/e.storedBytes(), func(at int, s vec.Span) {
		if prefetches && at == 0 && !s.Partial() {
			e.prefetch(keys.Bases[0], apart, count)
		}
		row := e.IntVar(query)
		e.AddOuter(sums, func(i int) vec.Vec {
			if i > 0 {
				e.Advance(pitch, row)
			}
			return e.Load(e.lane, row.At(at*e.Bytes()), s)
		}, func(j int) vec.Vec { return e.LoadAs(e.lane, e.stored, keys.At(j, at*e.storedBytes()), s) })
	}, func(elements int) {
		e.Advance(vec.Imm(elements*e.stored.Size()), keys.Bases...)
		e.Advance(vec.Imm(elements*e.lane.Size()), query)
	})
	return sums
}

// totals returns a vector whose lane i is the sum of the lanes of vectors[i]. Their number is a power of two.
func (e emitter) totals(vectors []vec.Vec) vec.Vec {
	group := 1
	for ; len(vectors) > 1; group *= 2 {
		odd := e.Table(e.lane, func(lane int) uint64 { return -uint64(lane / group % 2) })
		var merged []vec.Vec
		for i := 0; i < len(vectors); i += 2 {
			a, b := vectors[i], vectors[i+1]
			exchange := e.And(e.Xor(a, b), odd)
			merged = append(merged, e.Add(e.Xor(a, exchange), e.Swap(e.Xor(b, exchange), group)))
		}
		vectors = merged
	}
	v := vectors[0]
	for ; group < e.lanes(); group *= 2 {
		v = e.Add(v, e.Swap(v, group))
	}
	return v
}

func (e emitter) pvNarrow() {
	e.ifStreamed(func() { e.pvRows(1, e.sumValueStreams) })
	e.cases(e.Arg("rows"), 1, narrowRows, func(rows int) { e.pvRows(rows, e.sumValues) })
}

// pvRows emits PV for some rows, a few columns at a time.
func (e emitter) pvRows(rows int, sumValues func(sums [][]vec.Vec, cache vec.Int, s vec.Span)) {
	dst, cache, left := e.Arg("dst"), e.Arg("cache"), e.Arg("depth")
	columns := func(vectors int, s vec.Span) {
		sums := e.Accumulators(e.lane, rows, vectors)
		sumValues(sums, cache, s)
		e.addTo(dst, sums, s)
	}
	for vectors := e.vectorsAtOnce(rows); vectors > 0; vectors /= 2 {
		e.Chunks(left, vectors*e.lanes(), func() {
			columns(vectors, e.whole())
			e.Advance(vec.Imm(vectors*e.Bytes()), dst)
			e.Advance(vec.Imm(vectors*e.storedBytes()), cache)
		})
	}
	e.If(left.Greater(vec.Imm(0)), func() { columns(1, e.First(left, e.lanes())) })
}

// sumValues emits the weighted sum of some columns of the values.
func (e emitter) sumValues(sums [][]vec.Vec, cache vec.Int, s vec.Span) {
	weights := e.RowPointers(e.IntVar(e.Arg("panel")), e.bytes("pitch"), len(sums))
	value, stride, ahead := e.IntVar(cache), e.Arg("stride"), e.Arg("ahead")
	e.Repeat(e.Arg("keys"), func() {
		for at := 0; at < len(sums[0])*e.storedBytes(); at += vec.CacheLine {
			e.Prefetch(value.At(at).Plus(ahead))
		}
		e.AddOuter(sums,
			func(i int) vec.Vec { return e.Broadcast(e.lane, weights.At(i, 0)) },
			func(j int) vec.Vec { return e.LoadAs(e.lane, e.stored, value.At(j*e.storedBytes()), s) })
		e.Advance(stride, value)
		e.Advance(vec.Imm(e.lane.Size()), weights.Bases...)
	})
}

// addTo scales some columns of dst by their rows' factors, and adds sums to them.
func (e emitter) addTo(dst vec.Int, sums [][]vec.Vec, s vec.Span) {
	row, pitch, factors := e.IntVar(dst), e.bytes("depth"), e.Arg("factors")
	for i := range sums {
		factor := e.Broadcast(e.lane, factors.At(i*e.lane.Size()))
		for j, sum := range sums[i] {
			at := row.At(j * e.Bytes())
			e.Store(at, s, e.MulAdd(factor, e.Load(e.lane, at, s), sum))
		}
		e.Advance(pitch, row)
	}
}
