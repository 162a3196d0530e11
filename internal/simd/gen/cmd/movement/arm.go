package main

import (
	"fmt"
	"math/bits"

	"github.com/tenon/tenon/internal/simd/gen/neon"
)

// arm64 is the machine of the NEON tier. Its registers have the numbers of the gprs.
type arm64 struct{ f *neon.File }

// The registers for what x86 does within one instruction.
const (
	armAddress = gprs + 1 + iota
	armOperand
)

func newArm() *arm64 { return &arm64{neon.NewFile(generator)} }

func (a *arm64) begin(name string, _ int) {
	a.f.Func(name, "(b *Block)", frameSize, 8)
	a.f.Go("MOVD b+0(FP), R%d", block)
}

func (a *arm64) end()              { a.f.Go("RET") }
func (a *arm64) text() []byte      { return a.f.Bytes() }
func (a *arm64) label(name string) { a.f.Label(name) }
func (a *arm64) jump(label string) { a.f.Go("B %s", label) }

// base returns a register that holds all of an address but its offset.
func (a *arm64) base(at address) gpr {
	base := at.base
	if base == 0 {
		a.f.Go("MOVD $scratch-%d(SP), R%d", frameSize, armAddress)
		base = armAddress
	}
	if at.field != "" {
		a.f.Go("ADD $%s, R%d, R%d", at.field, base, armAddress)
		base = armAddress
	}
	if at.index != 0 {
		a.f.Go("ADD R%d, R%d, R%d", at.index, base, armAddress)
		base = armAddress
	}
	return base
}

// whole returns a register that holds an address.
func (a *arm64) whole(at address) gpr {
	base := a.base(at)
	if at.offset == 0 {
		return base
	}
	a.f.Go("ADD $%d, R%d, R%d", at.offset, base, armAddress)
	return armAddress
}

func word(at address) string {
	if at.field == "" {
		return fmt.Sprintf("%d(R%d)", at.offset, at.base)
	}
	return fmt.Sprintf("(%s+%d)(R%d)", at.field, at.offset, at.base)
}

// operand returns v as a register or a constant.
func (a *arm64) operand(v value) string {
	switch v := v.(type) {
	case gpr:
		return fmt.Sprintf("R%d", v)
	case int:
		return fmt.Sprintf("$%d", v)
	}
	a.compute(armOperand, "=", v)
	return a.operand(gpr(armOperand))
}

func (a *arm64) branch(x gpr, relation string, y value, label string) {
	a.f.Go("CMP %s, R%d", a.operand(y), x)
	a.f.Go("%s %s", map[string]string{"==": "BEQ", "!=": "BNE", "<": "BLT", "<=": "BLE", ">": "BGT", ">=": "BGE"}[relation], label)
}

func (a *arm64) compute(d gpr, operator string, v value) {
	n, constant := v.(int)
	from, inMemory := v.(address)
	switch {
	case constant && (operator == "*=" || operator == "/="): // NEON's routines only scale by powers of two
		if n > 1 {
			a.f.Go("%s $%d, R%d", map[string]string{"*=": "LSL", "/=": "LSR"}[operator], bits.TrailingZeros(uint(n)), d)
		}
	case inMemory && operator == "=":
		a.f.Go("MOVD %s, R%d", word(from), d)
	default:
		name := map[string]string{"=": "MOVD", "+=": "ADD", "-=": "SUB", "&=": "AND", "*=": "MUL"}[operator]
		a.f.Go("%s %s, R%d", name, a.operand(v), d)
	}
}

func (a *arm64) access(kind string, size int, v vreg, at address) {
	letter := "bhsdq"[bits.TrailingZeros(uint(size))]
	if at.base != 0 && at.index != 0 && at.offset == 0 {
		a.f.Inst("%sr %c%d, [x%d, x%d]", kind, letter, v, at.base, at.index)
	} else {
		a.f.Inst("%sur %c%d, [x%d, #%d]", kind, letter, v, a.base(at), at.offset)
	}
}

func (a *arm64) load(size int, d vreg, from address)  { a.access("ld", size, d, from) }
func (a *arm64) store(size int, to address, s vreg)   { a.access("st", size, s, to) }
func (a *arm64) loadLane(_ int, d vreg, from address) { a.load(laneSize, d, from) }
func (a *arm64) storeLane(_ int, to address, s vreg)  { a.store(laneSize, to, s) }
func (a *arm64) storeHigh(to address, s vreg)         { a.f.Inst("st1 {v%d.d}[1], [x%d]", s, a.whole(to)) }
func (a *arm64) prefetch(at address)                  { a.f.Go("PRFM (R%d), PLDL1KEEP", a.whole(at)) }

// Arm cores notice a run of whole-line stores themselves, so ordinary stores stream and need no fence.

func (a *arm64) stream(size int, to address, s vreg) { a.store(size, to, s) }
func (a *arm64) fence()                              {}

var arrangements = map[int]string{1: "16b", 2: "8h", 4: "4s", 8: "2d"}

func (a *arm64) broadcast(width int, d vreg, from address) {
	if width == laneSize {
		a.f.Inst("ldr q%d, [x%d]", d, a.whole(from))
	} else {
		a.f.Inst("ld1r {v%d.%s}, [x%d]", d, arrangements[width], a.whole(from))
	}
}

func (a *arm64) zip(_, width int, high bool, d, x, y vreg) {
	name := map[bool]string{false: "zip1", true: "zip2"}[high]
	a.f.Inst("%s v%d.%s, v%d.%[3]s, v%[5]d.%[3]s", name, d, arrangements[width], x, y)
}

func (a *arm64) lookUp(_ int, d, index vreg) {
	a.f.Inst("tbl v%d.16b, {v%[1]d.16b}, v%d.16b", d, index)
}
func (a *arm64) or(_ int, d, s vreg) { a.f.Inst("orr v%d.16b, v%[1]d.16b, v%d.16b", d, s) }
