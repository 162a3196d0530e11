package main

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/elementary"
	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// A scoreRow is the scores that one softmax step takes: count vectors, step bytes apart.
type scoreRow struct {
	first, count, step vec.Int
	shared             bool // whether all lanes belong to one query, rather than each to its own
}

func (e emitter) softmaxWide() {
	s := scoreRow{first: e.Arg("scores"), count: e.Arg("keys"), step: e.bytes("pitch")}
	at := e.IntVar(vec.Imm(0))
	e.DoWhile(at.Less(s.step), func() {
		e.onlineSoftmax(s, at, e.inPlace(s))
		e.Advance(vec.Imm(e.Bytes()), s.first, at)
	})
}

func (e emitter) softmaxNarrow() {
	pitch := e.bytes("pitch")
	vectors := e.ShrInt(pitch, int(math.Log2(float64(e.Bytes()))))
	s := scoreRow{first: e.Arg("scores"), count: vectors, step: vec.Imm(e.Bytes()), shared: true}
	at := e.IntVar(vec.Imm(0))
	e.Repeat(e.Arg("rows"), func() {
		e.onlineSoftmax(s, at, e.inPlace(s))
		e.Advance(pitch, s.first)
		e.Advance(vec.Imm(e.lane.Size()), at)
	})
}

// onlineSoftmax turns a row of scores into weights, and updates the state that is at an offset in each of its arrays.
// weigh makes the weights, and adds them to the variable sum.
func (e emitter) onlineSoftmax(s scoreRow, offset vec.Int, weigh func(maximum, sum vec.Vec)) {
	state := func(array string) vec.Addr { return e.AddInt(e.Arg(array), offset).At(0) }
	read, span := e.load, e.whole()
	gather := func(v vec.Vec, _ func(a, b vec.Vec) vec.Vec) vec.Vec { return v }
	if s.shared {
		read, span, gather = func(a vec.Addr) vec.Vec { return e.Broadcast(e.lane, a) }, vec.Whole(1), e.Fold
	}

	// A NaN may be lost from the maximum, but its weight carries it into the sum.
	var maxima [4]vec.Vec
	for i := range maxima {
		maxima[i] = e.Var(read(state("maxima")))
	}
	e.walk(s, len(maxima), func(scores []vec.Addr) {
		for i, at := range scores {
			e.Set(maxima[i], e.AtLeast(e.load(at), maxima[i]))
		}
	})
	maximum := gather(e.AtLeast(e.AtLeast(maxima[0], maxima[1]), e.AtLeast(maxima[2], maxima[3])), e.AtLeast)

	sum := e.Var(e.Zero(e.lane))
	weigh(maximum, sum)

	factor := elementary.ExpWeight(e.Func, e.Sub(read(state("maxima")), maximum))
	e.Store(state("maxima"), span, maximum)
	e.Store(state("factors"), span, factor)
	e.Store(state("sums"), span, e.MulAdd(read(state("sums")), factor, gather(sum, e.Add)))
}

// inPlace returns the weigh of onlineSoftmax that replaces the scores.
func (e emitter) inPlace(s scoreRow) func(maximum, sum vec.Vec) {
	return func(maximum, sum vec.Vec) {
		e.walk(s, 4, func(scores []vec.Addr) {
			weights := make([]vec.Vec, len(scores))
			e.Interleave(len(scores), func(i int) {
				weights[i] = elementary.ExpWeight(e.Func, e.Sub(e.load(scores[i]), maximum))
				e.Store(scores[i], e.whole(), weights[i])
			})
			e.addAll(sum, weights)
		})
	}
}

// addAll adds some weights to the variable sum, pairwise.
func (e emitter) addAll(sum vec.Vec, weights []vec.Vec) {
	for len(weights) > 1 {
		weights = append(weights[2:], e.Add(weights[0], weights[1]))
	}
	e.Set(sum, e.Add(sum, weights[0]))
}

// walk emits loops that visit a row of scores several vectors at a time, and then singly.
func (e emitter) walk(s scoreRow, together int, visit func([]vec.Addr)) {
	next, left := e.IntVar(s.first), e.IntVar(s.count)
	for _, count := range []int{together, 1} {
		e.Chunks(left, count, func() {
			var vectors []vec.Addr
			for range count {
				vectors = append(vectors, e.IntVar(next).At(0))
				e.Advance(s.step, next)
			}
			visit(vectors)
		})
	}
}

// masking emits a loop that replaces each vector of scores, given the mask's elements of some size.
func (e emitter) masking(size int, apply func(scores vec.Vec, mask vec.Addr) vec.Vec) {
	scores, mask := e.Arg("scores"), e.Arg("mask")
	e.Chunks(e.Arg("n"), e.lanes(), func() {
		e.Store(scores.At(0), e.whole(), apply(e.load(scores.At(0)), mask.At(0)))
		e.Advance(vec.Imm(e.Bytes()), scores)
		e.Advance(vec.Imm(e.lanes()*size), mask)
	})
}

func (e emitter) add() {
	e.masking(e.stored.Size(), func(scores vec.Vec, mask vec.Addr) vec.Vec {
		added := e.LoadAs(e.lane, e.stored, mask, e.whole())
		return e.Select(e.Equal(added, e.Const(e.lane, math.Inf(-1))), added, e.Add(scores, added))
	})
}

func (e emitter) boolMask() {
	e.masking(1, func(scores vec.Vec, mask vec.Addr) vec.Vec {
		hidden := e.Equal(e.LoadAs(e.lane.Uint(), vec.U8, mask, e.whole()), e.Zero(e.lane.Uint()))
		return e.Select(hidden, e.Const(e.lane, math.Inf(-1)), scores)
	})
}
