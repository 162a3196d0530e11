package main

import (
	"math/bits"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// sparseFields are those of conv.Sparse.
var sparseFields = []string{
	"Rows", "Columns", "Marks", "MarksStep", "MarksRow", "Terms", "Source", "SourceStep", "SourceRow", "Weights", "SecondWeights",
	"Partial", "Continues", "Sums", "SecondSums", "Start", "ReLU", "Ahead", "SecondAhead", "AheadBytes",
}

var sparseRoutines = []vec.Routine{
	{Name: "sparse", Signature: "(call unsafe.Pointer)", Fallback: "nil", X86Only: true, Body: func(f *vec.Func) {
		sparseEmitter{f, record{f, f.Arg("call"), sparseFields}}.eachOutput()
	}},
	{
		Name: "MarkNonZero", Signature: "(marks, src unsafe.Pointer, bytes int)", Fallback: "nil", X86Only: true, Body: markNonZero,
		Doc: "MarkNonZero writes some bytes, with a bit for each float32 that says whether it is not zero, and then 7 bytes of zeros. Only x86 has it.",
	},
}

func markNonZero(f *vec.Func) {
	const lanes = 8
	marks, src := f.Arg("marks"), f.Arg("src")
	f.Repeat(f.Arg("bytes"), func() {
		f.StoreInt(marks.At(0), f.MaskBits(f.NotEqual(f.Load(vec.F32, src.At(0), vec.Whole(lanes)), f.Zero(vec.F32))))
		f.Advance(vec.Imm(1), marks)
		f.Advance(vec.Imm(4*lanes), src)
	})
}

// A sparseEmitter keeps one output's sums for two panels in registers: enough to hide the latency of a multiply-add.
type sparseEmitter struct {
	*vec.Func
	call record
}

func (e sparseEmitter) eachOutput() {
	partial, done := e.call.get("Partial"), e.IntVar(vec.Imm(0))
	e.call.repeat("Rows", func() {
		marks, source := e.call.get("Marks"), e.call.get("Source")
		e.Repeat(e.call.get("Columns"), func() {
			e.prefetch()
			sums := e.Accumulators(vec.F32, 2, panelVectors)
			inPartial := func(panel, offset int) vec.Addr { return partial.At(panel*e.panelBytes() + offset) }
			e.If(e.call.get("Continues").Greater(vec.Imm(0)), func() {
				e.each(sums, func(panel, offset int, sum vec.Vec) { e.Set(sum, e.load(inPartial(panel, offset))) })
			})
			e.addTerms(sums, e.AndInt(e.LoadInt(marks.At(0)), e.call.get("Terms")), source)
			e.IfElse(e.call.get("Sums").Equal(vec.Imm(0)), func() {
				e.each(sums, func(panel, offset int, sum vec.Vec) { e.Store(inPartial(panel, offset), e.whole(), sum) })
			}, func() { e.finish(sums, done) })
			e.Advance(vec.Imm(e.panelBytes()), done)
			e.Advance(vec.Imm(2*e.panelBytes()), partial)
			e.Advance(e.call.get("MarksStep"), marks)
			e.Advance(e.call.get("SourceStep"), source)
		})
	}, func() {
		e.call.add("Marks", e.call.get("MarksRow"))
		e.call.add("Source", e.call.get("SourceRow"))
	})
}

func (e sparseEmitter) panelBytes() int         { return panelVectors * e.Bytes() }
func (e sparseEmitter) whole() vec.Span         { return vec.Whole(e.Lanes(vec.F32)) }
func (e sparseEmitter) load(a vec.Addr) vec.Vec { return e.Load(vec.F32, a, e.whole()) }

func (e sparseEmitter) each(sums [][]vec.Vec, do func(panel, offset int, sum vec.Vec)) {
	for panel, row := range sums {
		for j, sum := range row {
			do(panel, j*e.Bytes(), sum)
		}
	}
}

func (e sparseEmitter) prefetch() {
	first, second, left := e.call.get("Ahead"), e.call.get("SecondAhead"), e.call.get("AheadBytes")
	e.Chunks(left, vec.CacheLine, func() {
		e.PrefetchFar(first.At(0))
		e.PrefetchFar(second.At(0))
		e.Advance(vec.Imm(vec.CacheLine), first, second)
	})
	e.StoreInt(e.call.address("Ahead"), first)
	e.StoreInt(e.call.address("SecondAhead"), second)
}

// addTerms emits the loop over the set bits of the variable terms. Only integers decide where it ends, so the core
// finds a wrong guess while it still has multiply-adds queued.
func (e sparseEmitter) addTerms(sums [][]vec.Vec, terms, source vec.Int) {
	first, second := e.call.get("Weights"), e.call.get("SecondWeights")
	e.While(terms.Greater(vec.Imm(0)), func() {
		at := e.ShlInt(e.TakeLowestBit(terms), 2)
		pixel, row := e.Broadcast(vec.F32, source.At(0).Plus(at)), e.ShlInt(at, bits.TrailingZeros(uint(e.panelBytes()/4)))
		weights := [...]vec.Int{e.AddInt(row, first), e.AddInt(row, second)}
		e.each(sums, func(panel, offset int, sum vec.Vec) {
			e.Set(sum, e.MulAdd(pixel, e.Operand(vec.F32, weights[panel].At(offset), e.Lanes(vec.F32)), sum))
		})
	})
}

// finish is a panel's, for the output that is some bytes into Sums.
func (e sparseEmitter) finish(sums [][]vec.Vec, done vec.Int) {
	totals, start := [...]vec.Int{e.AddInt(e.call.get("Sums"), done), e.AddInt(e.call.get("SecondSums"), done)}, e.call.get("Start")
	add := func(from func(panel, offset int) vec.Addr) func() {
		return func() {
			e.each(sums, func(panel, offset int, sum vec.Vec) { e.Set(sum, e.Add(sum, e.load(from(panel, offset)))) })
		}
	}
	e.IfElse(start.Equal(vec.Imm(0)),
		add(func(panel, offset int) vec.Addr { return totals[panel].At(offset) }),
		add(func(panel, offset int) vec.Addr { return start.At(panel*e.panelBytes() + offset) }))
	e.If(e.call.get("ReLU").Greater(vec.Imm(0)), func() {
		zero := e.Var(e.Zero(vec.F32))
		e.each(sums, func(_, _ int, sum vec.Vec) { e.Set(sum, e.AtLeast(sum, zero)) })
	})
	e.each(sums, func(panel, offset int, sum vec.Vec) { e.Store(totals[panel].At(offset), e.whole(), sum) })
}
