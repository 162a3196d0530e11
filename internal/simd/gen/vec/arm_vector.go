package vec

import (
	"math/bits"
	"strings"
)

// shaped replaces T in an instruction by the arrangement of a register full of t, and H by that of half a register.
func shaped(t Type, format string) string {
	return strings.NewReplacer(
		"T", []string{"16b", "8h", "4s", "2d"}[t.logSize()],
		"H", []string{"8b", "4h", "2s", "1d"}[t.logSize()],
	).Replace(format)
}

// sizeLetter names a register, or a lane, of some bytes.
func sizeLetter(bytes int) string { return "bhsdq"[bits.TrailingZeros(uint(bytes)):][:1] }

func (m arm) loadConstant(d *register, bytes string) {
	if isUniform(bytes, 1) {
		m.op("movi v%d.16b, #%d", d, bytes[0])
		return
	}
	p := newInt().reg
	m.scalar("MOVD $%s<>(SB), R%d", symbol(bytes), p)
	m.op("ldr q%d, [x%d]", d, p)
}

func (m arm) transfer(opcode string, v Vec, a Addr) {
	size := v.bytes()
	if a.index != nil && a.offset == 0 {
		m.op("%s %s%d, [x%d, x%d]", opcode, sizeLetter(size), v, a.base, a.index)
		return
	}
	if a.index != nil || a.offset < 0 || a.offset%size != 0 || a.offset/size >= 1<<12 {
		a = Addr{base: m.pointer(a)}
	}
	m.op("%s %s%d, [x%d, #%d]", opcode, sizeLetter(size), v, a.base, a.offset)
}

func (m arm) load(d Vec, a Addr)  { m.transfer("ldr", d, a) }
func (m arm) store(a Addr, v Vec) { m.transfer("str", v, a) }

// Arm cores notice a run of whole lines being written and stream it by themselves.
func (m arm) stream(a Addr, v Vec) { m.store(a, v) }
func (m arm) fence()               {}

func (m arm) prefetch(a Addr) { m.scalar("PRFM (R%d), PLDL1KEEP", m.pointer(a)) }

func (m arm) loadBroadcast(d Vec, a Addr) {
	m.op(shaped(d.typ, "ld1r {v%d.T}, [x%d]"), d, m.pointer(a))
}

func (m arm) broadcastInt(d Vec, from *register) {
	m.op(shaped(d.typ, "dup v%d.T, %s%d"), d, either(d.typ.Size() == 8, "x", "w"), from)
}

func (m arm) loadFirst(d Vec, a Addr, s Span)  { m.loadPieces(m, d, a, s) }
func (m arm) storeFirst(a Addr, v Vec, s Span) { m.storePieces(m, a, v, s) }
func (m arm) firstLanes(Int) *register         { return nil }

// shiftIn rotates, which is as good as a shift while the top of d is still zero.
func (m arm) shiftIn(d Vec, a Addr, bytes int) {
	m.shiftOut(d, 16-bytes)
	m.op("ld1 {v%d.%s}[0], [x%d]", d, sizeLetter(bytes), m.pointer(a))
}

func (m arm) shiftOut(d Vec, bytes int) { m.op("ext v%d.16b, v%d.16b, v%d.16b, #%d", d, d, d, bytes) }

func (m arm) move(d, v Vec) {
	if v.constant != "" && isUniform(v.constant, 1) {
		m.loadConstant(d.reg, v.constant)
		return
	}
	m.emit(m.inst(m.out.Inst, "mov v%d.16b, v%d.16b", d, v).asMove())
}

func (m arm) unary(op operation, d, v Vec) {
	opcode := map[operation]string{opSqrt: "fsqrt", opRound: "frintn", opFloor: "frintm", opCeil: "frintp", opTrunc: "frintz"}[op]
	m.op(shaped(d.typ, "%s v%d.T, v%d.T"), opcode, d, v)
}

func (m arm) three(opcode string, t Type, d, a, b Vec) {
	m.op(shaped(t, "%s v%d.T, v%d.T, v%d.T"), opcode, d, a, b)
}

func (m arm) binary(op operation, d, a, b Vec) {
	if opcode, bitwise := map[operation]string{opAnd: "and", opOr: "orr", opXor: "eor", opAndNot: "bic"}[op]; bitwise {
		m.three(opcode, U8, d, a, b)
		return
	}
	opcode := strings.ToLower(string(op))
	switch {
	case d.typ.Float():
		opcode = "f" + opcode
	case op == opShlBy || op == opShrBy:
		opcode = either(d.typ.Signed(), "sshl", "ushl")
	case op == opMax || op == opMin:
		opcode = either(d.typ.Signed(), "s", "u") + opcode
	}
	m.three(opcode, d.typ, d, a, b)
}

func (m arm) shift(op operation, d, v Vec, bits int) {
	opcode := either(op == opShl, "shl", either(d.typ.Signed(), "sshr", "ushr"))
	m.op(shaped(d.typ, "%s v%d.T, v%d.T, #%d"), opcode, d, v, bits)
}

func (m arm) mulAdd(d, a, b, c Vec, subtract bool) {
	m.move(d, c)
	m.three(either(d.typ.Float(), "f", "")+either(subtract, "mls", "mla"), d.typ, d, a, b)
}

func (m arm) compare(c comparison, a, b Vec) Mask {
	d := m.result(a, b)
	opcodes := map[comparison]string{less: "cmhi", lessEqual: "cmhs"}
	if d.typ.Float() || d.typ.Signed() {
		opcodes = map[comparison]string{less: "cmgt", lessEqual: "cmge"}
	}
	opcodes[equal], opcodes[notEqual] = "cmeq", "cmeq"
	if m.three(either(d.typ.Float(), "f", "")+opcodes[c], d.typ, d, b, a); c == notEqual {
		m.op("mvn v%d.16b, v%d.16b", d, d)
	}
	return Mask{d}
}

func (m arm) combine(op operation, a, b Mask) Mask {
	return Mask{m.Func.binary(op, a.bits, b.bits.As(a.bits.typ))}
}

func (m arm) blend(d Vec, mask Mask, yes, no Vec) {
	m.move(d, mask.bits)
	m.three("bsl", U8, d, yes, no)
}

func (m arm) convert(d, v Vec) {
	from, to := v.typ, d.typ
	resize := func(opcode string) {
		if to.Size() > from.Size() {
			m.op(shaped(to, "%s v%d.T, ")+shaped(from, "v%d.H"), opcode, d, v)
		} else {
			m.op(shaped(to, "%s v%d.H, ")+shaped(from, "v%d.T"), opcode, d, v)
		}
	}
	through := func(t Type) { m.convert(d, m.Func.convert(t, v)) }
	switch {
	case from.Float() && to.Float():
		resize(either(to.Size() > from.Size(), "fcvtl", "fcvtn"))
	case from.Float() != to.Float() && from.Size() != to.Size():
		through(I64)
	case from.Float() != to.Float():
		m.op(shaped(to, "%s v%d.T, v%d.T"), either(to.Float(), "scvtf", "fcvtzs"), d, v)
	case to.Size() > 2*from.Size():
		through(from + 1) // the type twice as wide, with the same sign
	case 2*to.Size() < from.Size():
		through(from - 1)
	default:
		resize(either(to.Size() < from.Size(), "xtn", either(from.Signed(), "sxtl", "uxtl")))
	}
}

func (m arm) swap(d, v Vec, bytes int) {
	switch bytes {
	case 8:
		m.op("ext v%d.16b, v%d.16b, v%d.16b, #8", d, v, v)
	case 4:
		m.op("rev64 v%d.4s, v%d.4s", d, v)
	default:
		m.op("tbl v%d.16b, {v%d.16b}, v%d.16b", d, v, m.swapIndices(bytes))
	}
}

func (m arm) high(d, v Vec)         { m.swap(d, v, 8) }
func (m arm) join(d, low, high Vec) { m.three("zip1", U64, d, low, high) }

func (m arm) zip(d, a, b Vec, second bool) { m.three(either(second, "zip2", "zip1"), d.typ, d, a, b) }

func (m arm) unzip(d, low, high Vec, odd bool) {
	m.three(either(odd, "uzp2", "uzp1"), d.typ, d, low, high)
}
