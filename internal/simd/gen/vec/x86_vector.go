package vec

import "fmt"

// letter and packed return the suffixes that name t's lanes in integer and float opcodes.
func letter(t Type) string { return "BWDQ"[t.logSize():][:1] }
func packed(t Type) string { return either(needFloat(Vec{typ: t}).typ == F32, "PS", "PD") }

// in returns v as a register operand.
func (m x86) in(v Vec) view { return view{m.inRegister(v).reg, v.bytes()} }

// like returns v as a register operand as wide as d.
func (m x86) like(d, v Vec) view { return view{m.inRegister(v).reg, d.bytes()} }

// last returns v as an instruction's last source, the one that may be in memory.
// AVX-512 has registers enough that its constants are only stored as one word to broadcast.
func (m x86) last(d, v Vec) any {
	if v.memory != nil && v.bytes() == d.bytes() {
		return *v.memory
	}
	if v.constant != "" && m.resident[v.constant] == nil && m.tier == AVX2 {
		return symbol(m.placed(v).constant)
	}
	return m.like(d, v)
}

func (m x86) loadConstant(d *register, bytes string) {
	switch {
	case isZero(bytes): // the sources are not read, but naming d as one is harmless
		m.op("VXORPS", view{d, 16}, view{d, 16}, view{d, 16})
	case m.tier == AVX512 && isUniform(bytes, 8):
		m.op("VBROADCASTSD", symbol(bytes[:8]), view{d, 64})
	default:
		m.op("VMOVUPS", symbol(bytes), view{d, m.Bytes()})
	}
}

func (m x86) load(d Vec, a Addr) {
	opcode, short := map[int]string{1: "VPBROADCASTB", 2: "VPBROADCASTW", 4: "VMOVSS", 8: "VMOVSD"}[d.bytes()]
	m.op(either(short, opcode, "VMOVUPS"), a, m.in(d))
}

func (m x86) store(a Addr, v Vec) {
	if v.bytes() < 4 {
		m.op(either(v.bytes() == 1, "VPEXTRB", "VPEXTRW"), 0, m.in(v), a)
		return
	}
	opcode, short := map[int]string{4: "VMOVSS", 8: "VMOVSD"}[v.bytes()]
	m.op(either(short, opcode, "VMOVUPS"), m.in(v), a)
}

func (m x86) stream(a Addr, v Vec) {
	if v.bytes() < 16 {
		m.store(a, v)
		return
	}
	m.op("VMOVNTPS", m.in(v), a)
}

func (m x86) fence()          { m.op("SFENCE") }
func (m x86) prefetch(a Addr) { m.op("PREFETCHT0", a) }

func (m x86) loadBroadcast(d Vec, a Addr) { m.op("VPBROADCAST"+letter(d.typ), a, m.in(d)) }

func (m x86) broadcastInt(d Vec, from *register) {
	m.op("VMOVQ", from, view{d.reg, 16})
	m.op("VPBROADCAST"+letter(d.typ), view{d.reg, 16}, m.in(d))
}

func (m x86) firstLanes(n Int) *register {
	if m.tier != AVX512 {
		return nil
	}
	bits, mask := m.IntVar(Imm(-1)).reg, &register{class: predicate}
	m.op("BZHIQ", n.reg, bits, bits)
	m.op("KMOVQ", bits, mask)
	return mask
}

func (m x86) loadFirst(d Vec, a Addr, s Span) {
	if m.tier == AVX2 {
		m.loadPieces(m, d, a, s)
		return
	}
	m.op(fmt.Sprintf("VMOVDQU%d.Z", 8*d.typ.Size()), a, s.mask, m.in(d))
}

func (m x86) storeFirst(a Addr, v Vec, s Span) {
	if m.tier == AVX2 {
		m.storePieces(m, a, v, s)
		return
	}
	m.op(fmt.Sprintf("VMOVDQU%d", 8*v.typ.Size()), m.in(v), s.mask, a)
}

func (m x86) shiftIn(d Vec, a Addr, bytes int) {
	low, all := view{d.reg, 16}, view{d.reg, 32}
	if bytes == 16 {
		m.op("VPERM2F128", 0x02, m.like(d, m.Load(U8, a, Whole(16))), all, all)
		return
	}
	m.op("VPSLLDQ", bytes, low, low)
	m.op("VPINSR"+map[int]string{1: "B", 2: "W", 4: "D", 8: "Q"}[bytes], 0, a, low, low)
}

func (m x86) shiftOut(d Vec, bytes int) {
	if bytes == 16 {
		m.op("VEXTRACTF128", 1, view{d.reg, 32}, view{d.reg, 16})
		return
	}
	m.op("VPSRLDQ", bytes, view{d.reg, 16}, view{d.reg, 16})
}

func (m x86) move(d, v Vec) {
	if v.constant != "" && (isZero(v.constant) || m.resident[v.constant] == nil) {
		m.loadConstant(d.reg, v.constant)
		return
	}
	m.emit(m.inst("VMOVAPS", m.like(d, v), m.in(d)).asMove())
}

func (m x86) unary(op operation, d, v Vec) {
	if op == opSqrt {
		m.op("VSQRT"+packed(d.typ), m.like(d, v), m.in(d))
		return
	}
	mode := map[operation]int{opRound: 8, opFloor: 9, opCeil: 10, opTrunc: 11}[op]
	m.op(m.wide("VROUND", "VRNDSCALE")+packed(d.typ), mode, m.like(d, v), m.in(d))
}

func (m x86) binary(op operation, d, a, b Vec) {
	if op == opAndNot { // x86 inverts the first operand
		a, b = b, a
	}
	opcode, bitwise := map[operation]string{opAnd: "VANDPS", opOr: "VORPS", opXor: "VXORPS", opAndNot: "VANDNPS"}[op]
	sign := either(d.typ.Signed(), "S", "U")
	switch {
	case bitwise:
	case op == opMinAbs:
		const leastMagnitude, positive = 2, 8
		m.op("VRANGE"+packed(d.typ), leastMagnitude|positive, m.last(d, b), m.like(d, a), m.in(d))
		return
	case op == opShlBy || op == opShrBy:
		opcode = either(op == opShlBy, "VPSLLV", either(d.typ.Signed(), "VPSRAV", "VPSRLV")) + letter(d.typ)
	case op == opMulLow:
		opcode = "VPMULUDQ"
	case d.typ.Float():
		opcode = map[operation]string{opAdd: "VADD", opSub: "VSUB", opMul: "VMUL", opDiv: "VDIV", opMax: "VMAX", opMin: "VMIN"}[op] + packed(d.typ)
	default:
		opcode = map[operation]string{opAdd: "VPADD", opSub: "VPSUB", opMul: "VPMULL", opMax: "VPMAX" + sign, opMin: "VPMIN" + sign}[op] + letter(d.typ)
	}
	m.op(opcode, m.last(d, b), m.like(d, a), m.in(d))
}

func (m x86) shift(op operation, d, v Vec, bits int) {
	opcode := either(op == opShl, "VPSLL", either(d.typ.Signed(), "VPSRA", "VPSRL"))
	m.op(opcode+letter(d.typ), bits, m.like(d, v), m.in(d))
}

// mulAdd picks among the three forms of FMA after allocation, by which source shares the destination's register.
func (m x86) mulAdd(d, a, b, c Vec, subtract bool) {
	var dst, x, y, sum any = m.in(d), m.like(d, a), m.last(d, b), nil
	_, yInRegister := y.(view)
	yInMemory := !yInRegister
	if yInMemory {
		sum = m.like(d, c)
	} else {
		sum = m.last(d, c)
	}
	s := m.inst("", y, x, sum, dst)
	s.write = func() {
		fma := func(order string, sources ...any) {
			m.print(either(subtract, "VFNMADD", "VFMADD")+order+packed(d.typ), append(sources, dst)...)
		}
		overwritten := func(source any) bool { return m.operand(source) == m.operand(dst) }
		switch {
		case overwritten(sum):
			fma("231", y, x)
		case overwritten(y):
			fma("213", sum, x)
		case overwritten(x) && yInMemory:
			fma("132", y, sum)
		case overwritten(x):
			fma("213", sum, y)
		default:
			m.print("VMOVUPS", sum, dst)
			fma("231", y, x)
		}
	}
	m.emit(s)
}

func (m x86) compare(c comparison, a, b Vec) Mask {
	d := m.result(a, b)
	var dst any = m.in(d)
	if m.tier == AVX512 {
		d.reg.class, dst = predicate, d.reg
	}
	code := map[comparison]int{equal: 0, less: 1, lessEqual: 2, notEqual: 4}[c]
	switch {
	case d.typ.Float():
		m.op("VCMP"+packed(d.typ), code, m.last(d, b), m.like(d, a), dst)
	case m.tier == AVX512:
		m.op(either(d.typ.Signed(), "VPCMP", "VPCMPU")+letter(d.typ), code, m.like(d, b), m.like(d, a), dst)
	case c == equal:
		m.op("VPCMPEQ"+letter(d.typ), m.last(d, b), m.like(d, a), dst)
	case c == notEqual:
		return m.invert(m.Equal(a, b))
	case c == lessEqual:
		return m.invert(m.Less(b, a))
	case d.typ.Signed():
		m.op("VPCMPGT"+letter(d.typ), m.last(d, a), m.like(d, b), dst)
	default: // AVX2 only orders signed integers
		signed := func(v Vec) Vec {
			v.lanes = d.lanes
			return m.Xor(v, m.Bits(d.typ, d.typ.signBit())).As(d.typ.Int())
		}
		return m.Less(signed(a), signed(b))
	}
	return Mask{d}
}

func (m x86) invert(mask Mask) Mask {
	return Mask{m.Xor(mask.bits, m.Bits(mask.bits.typ, 1<<64-1))}
}

func (m x86) combine(op operation, a, b Mask) Mask {
	if m.tier == AVX2 {
		return Mask{m.Func.binary(op, a.bits, b.bits.As(a.bits.typ))}
	}
	d := m.result(a.bits, b.bits.As(a.bits.typ))
	d.reg.class = predicate
	m.op(map[operation]string{opAnd: "KANDQ", opOr: "KORQ", opAndNot: "KANDNQ"}[op], a.bits.reg, b.bits.reg, d.reg)
	return Mask{d}
}

func (m x86) blend(d Vec, mask Mask, yes, no Vec) {
	if m.tier == AVX512 {
		m.op("VPBLENDM"+letter(d.typ), m.like(d, yes), m.like(d, no), mask.bits.reg, m.in(d))
		return
	}
	m.op(either(d.typ.Size() < 4, "VPBLENDVB", "VBLENDVPS"), m.in(mask.bits), m.last(d, yes), m.like(d, no), m.in(d))
}

func (m x86) convert(d, v Vec) {
	// In memory, the source must be exactly as long as the instruction reads.
	var source any
	if v.memory != nil && d.bytes() >= 16 {
		source = *v.memory
	} else {
		source = m.in(v)
	}
	// Go's names for these say how wide the source is, when the destination does not.
	width := map[int]string{16: "X", 32: "Y"}[max(v.bytes(), 16)]
	opcode, float := map[[2]Type]string{
		{F16, F32}: "VCVTPH2PS", {F32, F64}: "VCVTPS2PD", {I32, F32}: "VCVTDQ2PS", {I32, F64}: "VCVTDQ2PD",
		{F32, I32}: "VCVTTPS2DQ", {F64, F32}: "VCVTPD2PS" + width, {F64, I32}: "VCVTTPD2DQ" + width,
	}[[2]Type{v.typ, d.typ}]
	switch {
	case float:
		m.op(opcode, source, m.in(d))
	case d.typ == F16:
		m.op("VCVTPS2PH", 0, source, m.in(d))
	case d.bytes() > v.bytes():
		m.op(either(v.typ.Signed(), "VPMOVSX", "VPMOVZX")+letter(v.typ)+letter(d.typ), source, m.in(d))
	case m.tier == AVX512:
		m.op("VPMOV"+letter(v.typ)+letter(d.typ), source, m.in(d))
	default:
		m.narrow(d, v)
	}
}

// narrow keeps the low bytes of each lane: each half of the register shuffles its own to their places.
func (m x86) narrow(d, v Vec) {
	const cleared = 0x80
	indices := m.Table(U8, func(at int) uint64 {
		size := d.typ.Size()
		from := at%16/size*v.typ.Size() + at%size
		return either(from/16 == at/16, uint64(from%16), cleared)
	})
	if v.bytes() <= 16 {
		m.op("VPSHUFB", m.last(v, indices), m.in(v), m.in(d))
		return
	}
	halves := m.result(v)
	m.op("VPSHUFB", m.last(v, indices), m.in(v), m.in(halves))
	m.op("VORPS", m.in(m.High(halves)), m.in(halves.Low()), m.in(d))
}

func (m x86) swap(d, v Vec, bytes int) {
	const pairs, neighbours = 0x4e, 0xb1
	source := m.like(d, v)
	switch {
	case bytes < 4:
		m.op("VPSHUFB", m.last(d, m.swapIndices(bytes)), source, m.in(d))
	case bytes < 16:
		m.op("VPSHUFD", either(bytes == 8, pairs, neighbours), source, m.in(d))
	case d.bytes() == 32:
		m.op(m.wide("VPERM2F128", "VSHUFF64X2"), 1, source, source, m.in(d))
	default:
		m.op("VSHUFF64X2", either(bytes == 32, pairs, neighbours), source, source, m.in(d))
	}
}

func (m x86) high(d, v Vec) { m.op(m.wide("VEXTRACTF128", "VEXTRACTF64X4"), 1, m.in(v), m.in(d)) }

func (m x86) join(d, low, high Vec) {
	m.op(m.wide("VINSERTF128", "VINSERTF64X4"), 1, m.like(d.Low(), high), m.like(d, low), m.in(d))
}

// joinLoaded is join on AVX2, for a high half in memory.
func (m x86) joinLoaded(low Vec, high Addr) Vec {
	d := m.newVec(low.typ, 2*low.lanes)
	m.op("VINSERTF128", 1, high, m.like(d, low), m.in(d))
	return d
}

func (m x86) zip(d, a, b Vec, second bool) {
	m.op(either(second, "VUNPCKH", "VUNPCKL")+packed(d.typ), m.like(d, b), m.like(d, a), m.in(d))
}

func (m x86) unzipLanes(d, a, b Vec, odd bool) {
	choice := either(m.tier == AVX512, either(odd, 0xdd, 0x88), either(odd, 0x31, 0x20))
	m.op(m.wide("VPERM2F128", "VSHUFF64X2"), choice, m.like(d, b), m.like(d, a), m.in(d))
}

// unzip works within each 16 bytes, which leaves 8 bytes of low and of high in turn, and then sorts those.
func (m x86) unzip(d, low, high Vec, odd bool) {
	const evens, odds, sorted = 0x88, 0xdd, 0xd8
	if d.typ == F32 {
		m.op("VSHUFPS", either(odd, odds, evens), m.in(high), m.in(low), m.in(d))
	} else {
		m.op(either(odd, "VUNPCKHPD", "VUNPCKLPD"), m.in(high), m.in(low), m.in(d))
	}
	switch d.bytes() {
	case 32:
		m.op("VPERMPD", sorted, m.in(d), m.in(d))
	case 64:
		order := m.Table(U64, func(lane int) uint64 { return uint64(lane%4*2 + lane/4) })
		m.op("VPERMPD", m.in(d), m.like(d, order), m.in(d))
	}
}
