package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// These are the bits of an elementwise.Instruction's code, and the offsets of its fields.
const (
	bitSubOrDiv = iota
	bitMulOrDiv
	bitReversed
	bitScalar
	bitSqrt
	bitLoad
	bitLoadScalar
	bitStore
	bitStream
	bitPrefetch

	fieldCode, fieldFirst, fieldSecond, fieldResult, fieldAhead, instructionSize = 0, 8, 16, 24, 32, 40
)

func interpreters() vec.Group {
	const signature = "(code unsafe.Pointer, count int, registers unsafe.Pointer, n int)"
	return vec.Group{Name: "interpreter", Routines: []vec.Routine{
		{Name: "interpretF32", Signature: signature, Body: func(f *vec.Func) { emitInterpreter(f, vec.F32) }},
		{Name: "interpretF64", Signature: signature, Body: func(f *vec.Func) { emitInterpreter(f, vec.F64) }},
	}}
}

// An interpreter runs all the instructions on a few vectors, which stay in registers, before it takes the next few.
// Its branches repeat in a short cycle, so they are predicted.
type interpreter struct {
	*vec.Func
	typ               vec.Type
	registers, offset vec.Int // the table of pointers, and the bytes done
	pc, code          vec.Int
	span              vec.Span
	accumulators      []vec.Vec
}

func emitInterpreter(f *vec.Func, t vec.Type) {
	first, n, lanes := f.Arg("code"), f.Arg("n"), f.Lanes(t)
	end := f.AddInt(first, f.MulInt(f.Arg("count"), vec.Imm(instructionSize)))
	p := interpreter{Func: f, typ: t, registers: f.Arg("registers"), offset: f.IntVar(vec.Imm(0))}
	pass := func(vectors int, span vec.Span) {
		p.span, p.accumulators, p.pc = span, nil, f.IntVar(first)
		for range vectors {
			p.accumulators = append(p.accumulators, f.Var(f.Zero(t)))
		}
		f.DoWhile(p.pc.Less(end), p.instruction)
		f.Advance(vec.Imm(vectors*f.Bytes()), p.offset)
	}
	widest := 16
	if f.Tier() == vec.AVX2 {
		widest = 8
	}
	for _, vectors := range []int{widest, 4, 1} {
		f.Chunks(n, vectors*lanes, func() { pass(vectors, vec.Whole(lanes)) })
	}
	f.If(n.Greater(vec.Imm(0)), func() { pass(1, f.First(n, lanes)) })
}

func (p *interpreter) instruction() {
	p.code = p.LoadInt(p.pc.At(fieldCode))
	p.If(p.code.HasBit(bitLoad), func() {
		p.withOperand(fieldFirst, bitLoadScalar, func(operand func(int) vec.Vec) {
			p.update(func(i int, _ vec.Vec) vec.Vec { return operand(i) })
		})
	})
	p.IfElse(p.code.HasBit(bitSqrt), p.sqrt, func() { p.withOperand(fieldSecond, bitScalar, p.binary) })
	if len(p.accumulators) > 4 {
		p.If(p.code.HasBit(bitPrefetch), p.prefetch)
	}
	p.If(p.code.HasBit(bitStore), p.store)
	p.Advance(vec.Imm(instructionSize), p.pc)
}

// pointer returns the start of the register that a field names.
func (p *interpreter) pointer(field int) vec.Int {
	return p.LoadInt(p.registers.At(0).Plus(p.LoadInt(p.pc.At(field))))
}

// withOperand emits use twice: for a register that holds one element, and for one that holds them all.
func (p *interpreter) withOperand(field, scalarBit int, use func(operand func(i int) vec.Vec)) {
	at := p.pointer(field)
	p.IfElse(p.code.HasBit(scalarBit), func() {
		v := p.Broadcast(p.typ, at.At(0))
		use(func(int) vec.Vec { return v })
	}, func() {
		p.Advance(p.offset, at)
		if len(p.accumulators) == 1 { // a partial load takes many instructions without masks
			v := p.Load(p.typ, at.At(0), p.span)
			use(func(int) vec.Vec { return v })
			return
		}
		use(func(i int) vec.Vec { return p.Load(p.typ, at.At(i*p.Bytes()), p.span) })
	})
}

func (p *interpreter) update(next func(i int, v vec.Vec) vec.Vec) {
	for i, v := range p.accumulators {
		p.Set(v, next(i, v))
	}
}

// binary keeps the order of the operands even for a sum or a product, since it decides which of two NaNs comes out.
func (p *interpreter) binary(operand func(i int) vec.Vec) {
	apply := func(op func(a, b vec.Vec) vec.Vec) func() {
		return p.either(bitReversed,
			func() { p.update(func(i int, v vec.Vec) vec.Vec { return op(v, operand(i)) }) },
			func() { p.update(func(i int, v vec.Vec) vec.Vec { return op(operand(i), v) }) })
	}
	p.either(bitMulOrDiv, p.either(bitSubOrDiv, apply(p.Add), apply(p.Sub)), p.either(bitSubOrDiv, apply(p.Mul), apply(p.Div)))()
}

func (p *interpreter) either(bit int, unset, set func()) func() {
	return func() { p.IfElse(p.code.HasBit(bit).Not(), unset, set) }
}

func (p *interpreter) sqrt() { p.update(func(_ int, v vec.Vec) vec.Vec { return p.Sqrt(v) }) }

func (p *interpreter) prefetch() {
	at := p.AddInt(p.pointer(fieldAhead), p.offset)
	for line := 0; line < len(p.accumulators)*p.Bytes(); line += 64 {
		p.Prefetch(at.At(prefetchDistance + line))
	}
}

func (p *interpreter) store() {
	at := p.AddInt(p.pointer(fieldResult), p.offset)
	ordinary := func() {
		for i, v := range p.accumulators {
			p.Store(at.At(i*p.Bytes()), p.span, v)
		}
	}
	if len(p.accumulators) == 1 || p.Tier() == vec.NEON {
		ordinary()
		return
	}
	p.either(bitStream, ordinary, func() {
		for i, v := range p.accumulators {
			p.Stream(at.At(i*p.Bytes()), v)
		}
	})()
}
