package vec

import "fmt"

// A Type is the type of a vector's lanes. F16 and BF16 can be moved and converted, but have no arithmetic.
type Type uint8

// The types.
const (
	I8 Type = iota
	I16
	I32
	I64
	U8
	U16
	U32
	U64
	F16
	BF16
	F32
	F64
)

func (t Type) String() string {
	return [...]string{"I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"}[t]
}

// Size returns the number of bytes in a lane.
func (t Type) Size() int { return 1 << t.logSize() }

// Float reports whether t is a floating-point type.
func (t Type) Float() bool { return t >= F16 }

// Signed reports whether t is a signed integer type.
func (t Type) Signed() bool { return t <= I64 }

// Int returns the signed integer type of t's size.
func (t Type) Int() Type { return I8 + Type(t.logSize()) }

// Uint returns the unsigned integer type of t's size.
func (t Type) Uint() Type { return U8 + Type(t.logSize()) }

func (t Type) logSize() int { return [...]int{0, 1, 2, 3, 0, 1, 2, 3, 1, 1, 2, 3}[t] }

func (t Type) signBit() uint64 { return 1 << (8*t.Size() - 1) }

// A Vec is a vector. It usually fills a register; one from a shorter [Span] or a narrowing fills the low part.
type Vec struct {
	typ   Type
	lanes int // 0 for a constant, which has as many as the vectors it meets

	// Exactly one of these says where the value is.
	reg      *register
	constant string // its bytes
	memory   *Addr  // only between a load and its one use
}

// Type returns the type of v's lanes.
func (v Vec) Type() Type { return v.typ }

// As returns v's bits as lanes of another type. It costs nothing.
func (v Vec) As(t Type) Vec {
	v.typ, v.lanes = t, v.bytes()/t.Size()
	return v
}

// Low returns the first half of v's lanes. It costs nothing.
func (v Vec) Low() Vec {
	v.lanes /= 2
	return v
}

// Widened returns a vector that came from Load as one of more lanes. The new ones hold anything. It costs nothing.
func (v Vec) Widened(lanes int) Vec {
	v.lanes = lanes
	return v
}

func (v Vec) bytes() int { return v.lanes * v.typ.Size() }

// A Mask holds a truth value for each lane. It applies to vectors whose lanes are as large as those compared.
type Mask struct{ bits Vec }

// An Int is a 64-bit integer or a pointer.
type Int struct {
	reg *register // nil for an immediate
	imm int
}

// Imm returns a constant Int.
func Imm(n int) Int { return Int{imm: n} }

// An Addr is an address in memory.
type Addr struct {
	base, index *register
	offset      int
}

// At returns the address offset bytes past p.
func (p Int) At(offset int) Addr { return Addr{base: p.reg, offset: offset} }

// Plus returns the address a number of bytes past a. At most one of the terms added may be a variable.
func (a Addr) Plus(bytes Int) Addr {
	if bytes.reg != nil {
		require(a.index == nil, "an address has one index")
		a.index = bytes.reg
	}
	a.offset += bytes.imm
	return a
}

func require(ok bool, format string, args ...any) {
	if !ok {
		panic("vec: " + fmt.Sprintf(format, args...))
	}
}

func (a Addr) registers() []*register {
	if a.index == nil {
		return []*register{a.base}
	}
	return []*register{a.base, a.index}
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
