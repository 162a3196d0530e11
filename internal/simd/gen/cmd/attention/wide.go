package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

const unroll = 4

// wideTiles holds each tier's block of accumulators: vectors across a panel, by elements broadcast from the cache.
// Package attention repeats the vectors.
var wideTiles = map[vec.Tier]struct{ vectors, height int }{
	vec.AVX2:   {2, 6},
	vec.AVX512: {3, 8},
	vec.NEON:   {4, 6},
}

// wideBlocks covers as many lines of dst as an argument counts with blocks of accumulators.
// fill computes a block, and leaves it to be stored.
func (e emitter) wideBlocks(lines string, fill func(sums [][]vec.Vec, dst, cache vec.Int)) {
	tile := wideTiles[e.Tier()]
	e.cases(e.Arg("pitch"), e.lanes(), tile.vectors, func(vectors int) {
		dst, cache, left := e.Arg("dst"), e.Arg("cache"), e.Arg(lines)
		block := func(height int) {
			sums := e.Accumulators(e.lane, height, vectors)
			fill(sums, dst, cache)
			for i := range sums {
				for j, sum := range sums[i] {
					e.Store(dst.At((i*vectors+j)*e.Bytes()), e.whole(), sum)
				}
			}
			e.Advance(vec.Imm(height*vectors*e.Bytes()), dst)
		}
		// Two lines have too few accumulators to hide the latency, so 6+2 is better done as 4+4.
		spared := e.IntVar(vec.Imm(0))
		e.Chunks(left, tile.height, func() {
			e.IfElse(left.Equal(vec.Imm(tile.height+2)), func() { e.SetInt(spared, vec.Imm(tile.height)) }, func() { block(tile.height) })
		})
		e.Advance(spared, left)
		for _, height := range []int{4, 2, 1} {
			e.Chunks(left, height, func() { block(height) })
		}
	})
}

// A cacheCursor goes through the cache in step with the lines of a panel.
type cacheCursor struct {
	element  func(i, step int) vec.Addr // for line i of the accumulators; they are asked for in order
	advance  func(steps int)
	prefetch func() // for an unrolled round
}

// wideSteps emits a loop that adds, for each of some lines of the panel, its outer product with elements of the cache.
func (e emitter) wideSteps(sums [][]vec.Vec, lines string, cache cacheCursor) {
	panel, left, vectors := e.Arg("panel"), e.Arg(lines), len(sums[0])
	for _, steps := range []int{unroll, 1} {
		e.Chunks(left, steps, func() {
			if steps == unroll { // most panels follow another through a block, and have no load to spare
				e.If(e.Arg("ahead").Equal(vec.Imm(0)).Not(), cache.prefetch)
			}
			for step := range steps {
				e.AddOuter(sums,
					func(i int) vec.Vec { return e.Broadcast(e.lane, cache.element(i, step)) },
					func(j int) vec.Vec { return e.load(panel.At((step*vectors + j) * e.Bytes())) })
			}
			cache.advance(steps)
			e.Advance(vec.Imm(steps*vectors*e.Bytes()), panel)
		})
	}
}

func (e emitter) scoreWide() {
	size := e.lane.Size()
	e.wideBlocks("keys", func(sums [][]vec.Vec, _, cache vec.Int) {
		stride := e.Arg("stride")
		keys := e.RowPointers(e.IntVar(cache), stride, len(sums))
		e.Advance(e.times(stride, len(sums)), cache)
		e.wideSteps(sums, "depth", cacheCursor{
			element:  func(i, step int) vec.Addr { return keys.At(i, step*size) },
			advance:  func(steps int) { e.Advance(vec.Imm(steps*size), keys.Bases...) },
			prefetch: func() { e.prefetch(keys.Bases[0], stride, len(sums)) },
		})
	})
}

func (e emitter) pvWide() {
	size := e.lane.Size()
	e.wideBlocks("depth", func(sums [][]vec.Vec, dst, cache vec.Int) {
		value, stride := e.IntVar(cache), e.Arg("stride")
		e.Advance(vec.Imm(len(sums)*size), cache)
		e.wideSteps(sums, "keys", cacheCursor{
			element: func(i, step int) vec.Addr {
				if i == 0 && step > 0 {
					e.Advance(stride, value)
				}
				return value.At(i * size)
			},
			advance:  func(int) { e.Advance(stride, value) },
			prefetch: func() { e.prefetch(value, stride, unroll) },
		})
		factors, vectors := e.Arg("factors"), len(sums[0])
		for j := range vectors {
			factor := e.load(factors.At(j * e.Bytes()))
			for i := range sums {
				e.Set(sums[i][j], e.MulAdd(factor, e.load(dst.At((i*vectors+j)*e.Bytes())), sums[i][j]))
			}
		}
	})
}
