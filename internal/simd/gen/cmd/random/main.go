// Command random generates the assembly of package random.
package main

import (
	"log"
	"math"

	"github.com/tenon/tenon/internal/simd/gen/elementary"
	"github.com/tenon/tenon/internal/simd/gen/vec"
)

//go:generate go run .

func main() {
	out := vec.Package{Dir: "../../../random", Generator: "internal/simd/gen/cmd/random"}
	err := out.Write(vec.Group{Name: "random", Routines: []vec.Routine{
		{Name: "philox", Signature: "(words *uint32, schedule *uint64, block uint64, n int)", Body: philox, X86Only: true},
		{
			Name: "Uniform", Signature: "(dst *float32, words *uint32, mask uint64, n int)", Body: uniform,
			Doc: "Uniform sets whole groups of dst to the bits of words that a mask keeps, at most the top 24, as fractions.",
		},
		{
			Name: "Normal", Signature: "(dst *float32, words *uint32, n int)", Body: normal,
			Doc: "Normal sets whole groups of dst to the Box-Muller transform of pairs of words.",
		},
		{
			Name: "Skip", Signature: "(skipped *int64, logits *float32, words *uint32, bounds *float32, n int)", Body: skip,
			Doc: "Skip counts some leading logits for which logit - bounds[0] + MostNoise(word) is less than bounds[1]. It stops within a vector of the first for which it is not, or of the end.",
		},
	}})
	if err != nil {
		log.Fatal(err)
	}
}

// philox keeps each word of a block in the low half of a 64-bit lane, whose high half holds anything.
// It runs several vectors at once, since each round waits for the products of the one before.
func philox(f *vec.Func) {
	const rounds, multiplier0, multiplier1 = 10, 0xd2511f53, 0xcd9e8d57
	lanes, vectors := f.Lanes(vec.U64), f.Registers()/8
	words, schedule, block := f.Arg("words"), f.Arg("schedule"), f.Arg("block")
	entry := func(i int) vec.Vec { return f.Broadcast(vec.U64, schedule.At(8*i)) }
	f.Chunks(f.Arg("n"), 4*lanes*vectors, func() {
		states := make([][4]vec.Vec, vectors)
		for i := range states {
			// In this order of lanes, Zip puts the blocks in theirs.
			counter := f.Add(f.BroadcastInt(vec.U64, block), f.Table(vec.U64, func(lane int) uint64 { return uint64(i*lanes + lane/2 + lane%2*lanes/2) }))
			states[i] = [4]vec.Vec{counter, f.Shr(counter, 32), entry(2 * rounds), entry(2*rounds + 1)}
		}
		for round := range rounds {
			key0, key1 := entry(2*round), entry(2*round+1)
			for i, c := range states {
				first, second := f.MulLow(c[0], f.Bits(vec.U64, multiplier0)), f.MulLow(c[2], f.Bits(vec.U64, multiplier1))
				states[i] = [4]vec.Vec{f.Xor(f.Shr(second, 32), f.Xor(c[1], key0)), second, f.Xor(f.Shr(first, 32), f.Xor(c[3], key1)), first}
			}
		}
		join := func(low, high vec.Vec) vec.Vec {
			return f.Or(f.And(low, f.Bits(vec.U64, math.MaxUint32)), f.Shl(high, 32)).As(vec.F64)
		}
		for i, c := range states {
			first, second := f.Zip(join(c[0], c[1]), join(c[2], c[3]))
			f.Store(words.At(2*i*f.Bytes()), vec.Whole(lanes), first)
			f.Store(words.At((2*i+1)*f.Bytes()), vec.Whole(lanes), second)
		}
		f.Advance(vec.Imm(2*vectors*f.Bytes()), words)
		f.Advance(vec.Imm(lanes*vectors), block)
	})
}

// eachVectors emits a loop in which body turns some vectors of words into as many of dst.
func eachVectors(f *vec.Func, count int, body func(words []vec.Vec) []vec.Vec) {
	dst, words, whole := f.Arg("dst"), f.Arg("words"), vec.Whole(f.Lanes(vec.F32))
	f.Chunks(f.Arg("n"), count*f.Lanes(vec.F32), func() {
		loaded := make([]vec.Vec, count)
		for i := range loaded {
			loaded[i] = f.Load(vec.U32, words.At(i*f.Bytes()), whole)
		}
		for i, v := range body(loaded) {
			f.Store(dst.At(i*f.Bytes()), whole, v)
		}
		f.Advance(vec.Imm(count*f.Bytes()), dst, words)
	})
}

func scaled(f *vec.Func, integers vec.Vec, factor float64) vec.Vec {
	return f.Mul(f.Convert(vec.F32, integers.As(vec.I32)), f.Const(vec.F32, factor))
}

func odd31(f *vec.Func, words vec.Vec) vec.Vec { return f.Or(f.Shr(words, 1), f.Bits(vec.U32, 1)) }

func uniform(f *vec.Func) {
	mask := f.BroadcastInt(vec.U32, f.Arg("mask"))
	eachVectors(f, 4, func(words []vec.Vec) (fractions []vec.Vec) {
		for _, w := range words {
			fractions = append(fractions, scaled(f, f.Shr(f.And(w, mask), 8), 0x1p-24))
		}
		return fractions
	})
}

func normal(f *vec.Func) {
	eachVectors(f, 2, func(words []vec.Vec) []vec.Vec {
		even, odd := f.Zip(f.Zip(words[0].As(vec.F32), words[1].As(vec.F32)))
		radius := f.Sqrt(f.Mul(elementary.Log(f, scaled(f, odd31(f, even.As(vec.U32)), 0x1p-31)), f.Const(vec.F32, -2)))
		// As a signed integer, the second word is an angle within half a turn of zero.
		angle := scaled(f, f.Shr(odd.As(vec.I32), 8), 2*math.Pi*0x1p-24)
		first, second := f.Zip(f.Mul(radius, elementary.SmallCos(f, angle)), f.Mul(radius, elementary.SmallSin(f, angle)))
		return []vec.Vec{first, second}
	})
}

func skip(f *vec.Func) {
	lanes := f.Lanes(vec.F32)
	logits, words, bounds, skipped := f.Arg("logits"), f.Arg("words"), f.Arg("bounds"), f.IntVar(vec.Imm(0))
	greatest, threshold := f.Broadcast(vec.F32, bounds.At(0)), f.Broadcast(vec.F32, bounds.At(4))
	stop := func() { f.StoreInt(f.Arg("skipped").At(0), skipped) }
	f.Chunks(f.Arg("n"), lanes, func() {
		fraction := f.Convert(vec.F32, odd31(f, f.Load(vec.U32, words.At(0), vec.Whole(lanes))).As(vec.I32))
		noise := scaled(f, f.Sub(f.Const(vec.F32, 0x1p31).As(vec.U32), fraction.As(vec.U32)), math.Ln2*0x1p-23)
		most := f.Add(f.Sub(f.Load(vec.F32, logits.At(0), vec.Whole(lanes)), greatest), noise)
		f.If(f.LessEqual(threshold, most).Any(), func() {
			stop()
			f.Return()
		})
		f.Advance(vec.Imm(f.Bytes()), logits, words)
		f.Advance(vec.Imm(lanes), skipped)
	})
	stop()
}
