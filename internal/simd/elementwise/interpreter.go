package elementwise

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// An Instruction is one op of an [Interpreter], which keeps the latest result in an accumulator.
// Its operands are registers: arrays whose addresses are in a table. It names them by their offsets there, in bytes.
type Instruction struct {
	Code                         Opcode
	First, Second, Result, Ahead int64
}

// An Opcode is an op and any of the flags. The generator has the same numbers.
type Opcode int64

// The binary ops take the accumulator and Second.
const (
	OpAdd Opcode = iota
	OpSub
	OpMul
	OpDiv
	OpSqrt Opcode = 16 // of the accumulator

	Reversed     Opcode = 1 << 2 // Second is the op's first argument
	ScalarSecond Opcode = 1 << 3 // Second has one element
	Load         Opcode = 1 << 5 // the accumulator is first set to First
	ScalarFirst  Opcode = 1 << 6
	Store        Opcode = 1 << 7 // the accumulator is then stored in Result
	Stream       Opcode = 1 << 8 // past the cache, as for a Routine
	Prefetch     Opcode = 1 << 9 // the memory further on in Ahead is asked for during the op
)

// An Interpreter runs count instructions, at least one, on n elements.
// It gives the bits of the ops' routines, and saves them most of their loads and stores.
type Interpreter = func(code unsafe.Pointer, count int, registers unsafe.Pointer, n int)

// OpcodeOf reports whether an interpreter computes an op, and by which code.
func OpcodeOf(op *Op) (code Opcode, ok bool) {
	switch op {
	case &Add:
		return OpAdd, true
	case &Sub:
		return OpSub, true
	case &Mul:
		return OpMul, true
	case &Div:
		return OpDiv, true
	}
	return OpSqrt, op == &Sqrt
}

// InterpreterFor returns nil if a tier has no interpreter for a dtype.
func InterpreterFor(tier isa.Tier, dt tensor.DType) Interpreter {
	switch dt {
	case tensor.F32:
		return interpretF32[tier]
	case tensor.F64:
		return interpretF64[tier]
	}
	return nil
}

// In Go, the ops' own loops are faster than an interpreter.
var interpretF32Generic, interpretF64Generic Interpreter
