package main

import (
	"github.com/tenon/tenon/internal/simd/gen/elementary"
	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// pairRoutines serve the wide panels whose products are done by a matrix unit. The generic tier has none.
func pairRoutines() (routines []vec.Routine) {
	add := func(name, signature, doc string, body func(emitter)) {
		routines = append(routines, vec.Routine{
			Name: name, Signature: signature, Doc: name + " " + doc, Fallback: "nil",
			Body: func(f *vec.Func) { body(emitter{f, vec.F32, vec.F32}) },
		})
	}
	add("ScaleWide", "(array, factors unsafe.Pointer, n, pitch int)",
		"multiplies the n elements of each row of a wide array of float32 by the row's factor.", emitter.scaleWide)
	add("PairWide", "(words, array unsafe.Pointer, n, pitch int)",
		"rounds a wide array to bfloat16, and joins elements 2x and 2x+1 of a row in word x. n is even.", emitter.pairWide)
	add("SoftmaxPairs", "(words, scores, maxima, sums, factors unsafe.Pointer, keys, pitch int)",
		"is a wide OnlineSoftmax that writes its weights as PairWide does, and sums them as rounded. keys is even.", emitter.softmaxPairs)
	return routines
}

// eachVector emits a loop across a wide array, whose body gets the offset of a vector of rows.
func (e emitter) eachVector(body func(offset, step vec.Int)) {
	at, step := e.IntVar(vec.Imm(0)), e.bytes("pitch")
	e.DoWhile(at.Less(step), func() {
		body(at, step)
		e.Advance(vec.Imm(e.Bytes()), at)
	})
}

func (e emitter) scaleWide() {
	e.eachVector(func(offset, step vec.Int) {
		factor := e.load(e.Arg("factors").At(0).Plus(offset))
		e.walk(scoreRow{first: e.AddInt(e.Arg("array"), offset), count: e.Arg("n"), step: step}, 4, func(vectors []vec.Addr) {
			for _, at := range vectors {
				e.Store(at, e.whole(), e.Mul(e.load(at), factor))
			}
		})
	})
}

// walkPairs emits loops that round value of each element of a row, and write the pairs. It passes each few to use.
// Ties round away from zero, and a NaN must have its low half clear, as those that come from bfloat16 or from arithmetic do.
func (e emitter) walkPairs(s scoreRow, words vec.Int, value func(vec.Vec) vec.Vec, use func(rounded []vec.Vec)) {
	from, left := e.IntVar(s.first), e.IntVar(s.count)
	for _, count := range []int{4, 2} {
		e.Chunks(left, count, func() {
			rounded := make([]vec.Vec, count)
			for i := range rounded {
				rounded[i] = e.load(from.At(0))
				e.Advance(s.step, from)
			}
			e.Interleave(count, func(i int) {
				rounded[i] = e.And(e.Add(value(rounded[i]).As(vec.U32), e.Bits(vec.U32, 0x8000)), e.Bits(vec.U32, 0xffff0000)).As(vec.F32)
			})
			for i := 0; i < count; i += 2 {
				e.Store(words.At(0), e.whole(), e.Or(e.Shr(rounded[i].As(vec.U32), 16), rounded[i+1].As(vec.U32)))
				e.Advance(s.step, words)
			}
			use(rounded)
		})
	}
}

func (e emitter) pairWide() {
	e.eachVector(func(offset, step vec.Int) {
		s := scoreRow{first: e.AddInt(e.Arg("array"), offset), count: e.Arg("n"), step: step}
		e.walkPairs(s, e.AddInt(e.Arg("words"), offset), func(v vec.Vec) vec.Vec { return v }, func([]vec.Vec) {})
	})
}

func (e emitter) softmaxPairs() {
	e.eachVector(func(offset, step vec.Int) {
		s := scoreRow{first: e.AddInt(e.Arg("scores"), offset), count: e.Arg("keys"), step: step}
		e.onlineSoftmax(s, offset, func(maximum, sum vec.Vec) {
			weight := func(score vec.Vec) vec.Vec { return elementary.ExpForBF16(e.Func, e.Sub(score, maximum)) }
			e.walkPairs(s, e.AddInt(e.Arg("words"), offset), weight, func(weights []vec.Vec) { e.addAll(sum, weights) })
		})
	})
}
