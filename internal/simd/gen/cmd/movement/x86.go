package main

import (
	"log"
	"math/bits"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is the machine of the AVX2 and AVX-512 tiers.
type x86 struct {
	c      *build.Context
	vector int
}

var x86Registers = [gprs + 1]reg.GPPhysical{
	nil, reg.RAX, reg.RBX, reg.RCX, reg.RDX, reg.RSI, reg.RDI,
	reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15,
}

func newX86() *x86 {
	c := build.NewContext()
	c.ConstraintExpr("!purego")
	return &x86{c: c}
}

func (x *x86) begin(name string, vector int) {
	x.vector = vector
	x.c.Function(name)
	x.c.Attributes(attr.NOSPLIT)
	x.c.SignatureExpr("func(b *struct{})")
	x.c.AllocLocal(frameSize)
	x.c.Load(x.c.Param("b"), x86Registers[block])
}

func (x *x86) end() {
	x.c.VZEROUPPER()
	x.c.RET()
}

func (x *x86) text() []byte {
	file, err := x.c.Result()
	if err == nil {
		err = pass.Compile.Execute(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	text, err := printer.NewGoAsm(printer.Config{Name: generator}).Print(file)
	if err != nil {
		log.Fatal(err)
	}
	return text
}

func (x *x86) operand(v value) operand.Op {
	switch v := v.(type) {
	case gpr:
		return x86Registers[v]
	case int:
		return operand.I32(v)
	}
	a := v.(address)
	m := operand.Mem{Symbol: operand.Symbol{Name: a.field}, Base: reg.StackPointer, Disp: a.offset}
	if a.base != 0 {
		m.Base = x86Registers[a.base]
	}
	if a.index != 0 {
		m.Index, m.Scale = x86Registers[a.index], 1
	}
	return m
}

// sized returns the smallest form of v that holds size bytes.
func sized(v vreg, size int) reg.Register {
	spec := map[int]reg.Spec{laneSize: reg.S128, 32: reg.S256, 64: reg.S512}[max(size, laneSize)]
	return reg.Vector.Lookup(reg.Index(v), spec)
}

func (x *x86) label(name string) { x.c.Label(name) }
func (x *x86) jump(label string) { x.c.JMP(operand.LabelRef(label)) }

func (x *x86) branch(a gpr, relation string, b value, label string) {
	x.c.CMPQ(x.operand(a), x.operand(b))
	map[string]func(operand.Op){
		"==": x.c.JEQ, "!=": x.c.JNE, "<": x.c.JLT, "<=": x.c.JLE, ">": x.c.JGT, ">=": x.c.JGE,
	}[relation](operand.LabelRef(label))
}

func (x *x86) compute(d gpr, operator string, v value) {
	n, constant := v.(int)
	switch {
	case constant && n == 1 && (operator == "*=" || operator == "/="):
	case operator == "/=":
		x.c.SHRQ(operand.U8(bits.TrailingZeros(uint(n))), x.operand(d))
	case operator == "*=" && constant:
		x.c.IMUL3Q(x.operand(n), x.operand(d), x.operand(d))
	case operator == "*=":
		x.c.IMULQ(x.operand(v), x.operand(d))
	default:
		map[string]func(_, _ operand.Op){
			"=": x.c.MOVQ, "+=": x.c.ADDQ, "-=": x.c.SUBQ, "&=": x.c.ANDQ,
		}[operator](x.operand(v), x.operand(d))
	}
}

// narrow carries the moves of 1 and 2 bytes, which are slow in vector registers.
// So only one such value can be held at a time, and not by a routine that uses every general register.
var narrow = x86Registers[gprs]

func (x *x86) load(size int, d vreg, from address) {
	switch size {
	case 1:
		x.c.MOVBLZX(x.operand(from), narrow.As32())
	case 2:
		x.c.MOVWLZX(x.operand(from), narrow.As32())
	default:
		x.move(size, x.operand(from), sized(d, size))
	}
}

func (x *x86) store(size int, to address, s vreg) {
	switch size {
	case 1:
		x.c.MOVB(narrow.As8(), x.operand(to))
	case 2:
		x.c.MOVW(narrow.As16(), x.operand(to))
	default:
		x.move(size, sized(s, size), x.operand(to))
	}
}

func (x *x86) move(size int, from, to operand.Op) {
	switch size {
	case 4:
		x.c.VMOVD(from, to)
	case 8:
		x.c.VMOVQ(from, to)
	default:
		x.c.VMOVUPS(from, to)
	}
}

func (x *x86) stream(size int, to address, s vreg) { x.c.VMOVNTDQ(sized(s, size), x.operand(to)) }
func (x *x86) fence()                              { x.c.SFENCE() }
func (x *x86) prefetch(a address)                  { x.c.PREFETCHT0(x.operand(a)) }
func (x *x86) storeHigh(to address, s vreg)        { x.c.VMOVHPS(sized(s, laneSize), x.operand(to)) }

func (x *x86) broadcast(width int, d vreg, from address) {
	source, result := x.operand(from), sized(d, x.vector)
	switch {
	case width < laneSize:
		map[int]func(...operand.Op){
			1: x.c.VPBROADCASTB, 2: x.c.VPBROADCASTW, 4: x.c.VPBROADCASTD, 8: x.c.VPBROADCASTQ,
		}[width](source, result)
	case x.vector == 64:
		x.c.VBROADCASTI32X4(source, result)
	default:
		x.c.VBROADCASTI128(source, result)
	}
}

func (x *x86) loadLane(lane int, d vreg, from address) {
	if lane == 0 {
		x.load(laneSize, d, from)
	} else {
		x.c.VINSERTI128(operand.U8(lane), x.operand(from), sized(d, 32), sized(d, 32))
	}
}

func (x *x86) storeLane(lane int, to address, s vreg) {
	switch lane {
	case 0:
		x.store(laneSize, to, s)
	case 1:
		x.c.VEXTRACTI128(operand.U8(lane), sized(s, 32), x.operand(to))
	default:
		x.c.VEXTRACTI32X4(operand.U8(lane), sized(s, 64), x.operand(to))
	}
}

func (x *x86) zip(size, width int, high bool, d, a, b vreg) {
	byWidth := map[int]func(...operand.Op){1: x.c.VPUNPCKLBW, 2: x.c.VPUNPCKLWD, 4: x.c.VPUNPCKLDQ, 8: x.c.VPUNPCKLQDQ}
	if high {
		byWidth = map[int]func(...operand.Op){1: x.c.VPUNPCKHBW, 2: x.c.VPUNPCKHWD, 4: x.c.VPUNPCKHDQ, 8: x.c.VPUNPCKHQDQ}
	}
	byWidth[width](sized(b, size), sized(a, size), sized(d, size))
}

func (x *x86) lookUp(size int, d, index vreg) {
	x.c.VPSHUFB(sized(index, size), sized(d, size), sized(d, size))
}

func (x *x86) or(size int, d, s vreg) { x.c.VPOR(sized(s, size), sized(d, size), sized(d, size)) }

// permuteMasks holds, first, the bytes that any window supplies, and then those of each later window.
var permuteMasks = [maxWindows]reg.Register{reg.K1, reg.K2, reg.K3, reg.K4, reg.K5, reg.K6, reg.K7}

func (x *x86) setPermuteMasks(indices []vreg) {
	for w, index := range indices {
		x.c.VPMOVB2M(sized(index, 64), permuteMasks[w])
		x.c.KNOTQ(permuteMasks[w], permuteMasks[w])
		if w > 0 {
			x.c.KORQ(permuteMasks[w], permuteMasks[0], permuteMasks[0])
		}
	}
}

// permute merges a window's bytes into d. The first window sets all of d.
func (x *x86) permute(window int, d, index vreg, from address) {
	if window == 0 {
		x.c.VPERMB(x.operand(from), sized(index, 64), sized(d, 64))
	} else {
		x.c.VPERMB(x.operand(from), sized(index, 64), permuteMasks[window], sized(d, 64))
	}
}

func (x *x86) storePermuted(to address, s vreg) {
	x.c.VMOVDQU8(sized(s, 64), permuteMasks[0], x.operand(to))
}
