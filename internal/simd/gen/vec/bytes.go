package vec

// This file has what quantized products need: moves of 16-byte parts of a register, and products of narrow integers.

// Operand is Load for a value with one use. x86 reads it as part of the instruction that uses it, where it can.
func (f *Func) Operand(t Type, a Addr, lanes int) Vec { return Vec{typ: t, lanes: lanes, memory: &a} }

// ZeroExtended returns v in a whole register. It costs nothing, since x86 clears the rest of a register that it writes.
// v must be the result of an operation, of 16 bytes or more.
func (f *Func) ZeroExtended(v Vec) Vec { return v.Widened(f.Lanes(v.typ)) }

// BroadcastLanes is Broadcast into fewer lanes.
func (f *Func) BroadcastLanes(t Type, a Addr, lanes int) Vec {
	d := f.newVec(t, lanes)
	f.machine.loadBroadcast(d, a)
	return d
}

// Parts returns the number of 16-byte parts in a register.
func (f *Func) Parts() int { return f.Bytes() / laneBytes }

// LoadParts reads each part of a register from its own offset past p.
func (f *Func) LoadParts(t Type, p Int, offsets []int) Vec {
	d, whole, halves, alike := f.newVec(t, f.Lanes(t)), true, len(offsets) == 4, true
	for j, offset := range offsets {
		whole = whole && offset == offsets[0]+j*laneBytes
		halves = halves && offset == offsets[0]+j%2*laneBytes
		alike = alike && offset == offsets[0]
	}
	first := p.At(offsets[0])
	switch m, _ := f.machine.(x86); {
	case whole:
		f.machine.load(d, first)
	case halves:
		m.op("VBROADCASTI64X4", first, m.in(d))
	case alike:
		m.op(m.wide("VBROADCASTI128", "VBROADCASTI32X4"), first, m.in(d))
	default:
		m.op("VMOVUPS", first, view{d.reg, laneBytes})
		for j, offset := range offsets[1:] {
			m.op(m.wide("VINSERTI128", "VINSERTI32X4"), j+1, p.At(offset), m.in(d), m.in(d))
		}
	}
	return d
}

// PickParts returns two parts of a and then two of b. Only AVX-512 has it.
func (f *Func) PickParts(a, b Vec, parts [4]int) Vec {
	d, m := f.result(a, b), f.machine.(x86)
	m.op("VSHUFI64X2", parts[0]|parts[1]<<2|parts[2]<<4|parts[3]<<6, m.in(b), m.in(a), m.in(d))
	return d
}

// LoadLanes reads an element of 1 or 2 bytes from each offset past p, into the start of each spacing bytes of one part.
// The other bytes hold anything.
func (f *Func) LoadLanes(t Type, p Int, offsets []int, spacing int) Vec {
	d := f.newVec(t, len(offsets)*spacing/t.Size())
	f.machine.load(Vec{typ: U32, lanes: 1, reg: d.reg}, p.At(offsets[0]))
	for i, offset := range offsets[1:] {
		lane := (i + 1) * spacing / t.Size()
		switch m := f.machine.(type) {
		case x86:
			m.op("VPINSR"+letter(t), lane, p.At(offset), m.in(d), m.in(d))
		case arm:
			m.op("ld1 {v%d.%s}[%d], [x%d]", d, sizeLetter(t.Size()), lane, m.pointer(p.At(offset)))
		}
	}
	return d
}

// NoByte is the index for which Lookup gives 0.
const NoByte = 0x80

// Lookup returns the bytes that indices choose, each from its own part of table.
func (f *Func) Lookup(table, indices Vec) Vec {
	table, indices = table.As(U8), indices.As(U8)
	d := f.result(table, indices)
	switch m := f.machine.(type) {
	case x86:
		m.op("VPSHUFB", m.last(d, indices), m.like(d, table), m.in(d))
	case arm:
		m.op("tbl v%d.16b, {v%d.16b}, v%d.16b", d, table, indices)
	}
	return d
}

// Spread returns a whole register in which part j holds lane lanes[j] of v four times. Lanes have 4 bytes.
func (f *Func) Spread(v Vec, lanes []int) Vec {
	if f.tier != NEON {
		return f.Permute(v.Widened(f.Lanes(v.typ)), func(lane int) int { return lanes[lane/4] })
	}
	d := f.result(v)
	f.machine.(arm).op("dup v%d.4s, v%d.s[%d]", d, v, lanes[0])
	return d
}

// ShiftEach shifts each 4 bytes of v left by its own count, or right if that is negative. The counts must not differ in sign.
func (f *Func) ShiftEach(v Vec, count func(lane int) int) Vec {
	words, least, most := v.As(U32), count(0), count(0)
	for lane := range words.lanes {
		least, most = min(least, count(lane)), max(most, count(lane))
	}
	require(least >= 0 || most <= 0, "shifts by %d and %d", least, most)
	switch {
	case least == most && most == 0:
		return v
	case least == most:
		return f.shift(either(most > 0, opShl, opShr), words, max(most, -most)).As(v.typ)
	}
	d := f.result(words)
	switch m := f.machine.(type) {
	case x86:
		counts := f.Table(U32, func(lane int) uint64 { return uint64(max(count(lane%d.lanes), -count(lane%d.lanes))) })
		m.op(either(most > 0, "VPSLLVD", "VPSRLVD"), m.last(d, counts), m.like(d, words), m.in(d))
	case arm:
		m.three("ushl", U32, d, words, f.Table(I32, func(lane int) uint64 { return uint64(count(lane)) }))
	}
	return d.As(v.typ)
}

// OrMasked returns v | a&mask.
func (f *Func) OrMasked(v, a, mask Vec) Vec {
	if f.tier != AVX512 {
		return f.Or(v, f.And(a, mask))
	}
	d, m := f.Var(v), f.machine.(x86)
	m.op("VPTERNLOGD", 0xf8, m.like(d, mask), m.like(d, a), m.in(d))
	return d
}

// AddWhereSet returns the bytes of v, plus addend in those where flags has the one bit that bit has.
func (f *Func) AddWhereSet(v, addend, flags, bit Vec) Vec {
	if f.tier != AVX512 {
		return f.Add(v, f.Select(f.Equal(f.And(flags, bit), bit), addend, f.Zero(v.typ)))
	}
	d, m, set := f.Var(v), f.machine.(x86), &register{class: predicate}
	m.op("VPTESTMB", m.like(d, bit), m.like(d, flags), set)
	m.op("VPADDB", m.like(d, addend), m.in(d), set, m.in(d))
	return d
}

// PairDots multiplies a and b and adds neighbouring products: I16s into I32, or U8s by I8s into I16, which saturates.
// Only x86 has it.
func (f *Func) PairDots(a, b Vec) Vec {
	t, m := either(a.typ == I16, I32, I16), f.machine.(x86)
	d := f.newVec(t, f.Lanes(t))
	m.op(either(t == I32, "VPMADDWD", "VPMADDUBSW"), m.last(d, b), m.like(d, a), m.in(d))
	return d
}

// TimesSign multiplies the bytes of v by the signs of those of by: -1, 0 or 1. Only AVX2 has it.
func (f *Func) TimesSign(v, by Vec) Vec {
	d, m := f.result(v, by), f.machine.(x86)
	m.op("VPSIGNB", m.like(d, by), m.like(d, v), m.in(d))
	return d
}

// ZipIntegers is Zip for integers.
func (f *Func) ZipIntegers(a, b Vec) (first, second Vec) {
	first, second = f.result(a, b), f.result(a, b)
	for i, d := range []Vec{first, second} {
		switch m := f.machine.(type) {
		case x86:
			m.op("VPUNPCK"+"LH"[i:i+1]+[]string{"BW", "WD", "DQ", "QDQ"}[a.typ.logSize()], m.like(d, b), m.like(d, a), m.in(d))
		case arm:
			m.zip(d, a, b, i == 1)
		}
	}
	return first, second
}

// Permute returns the vector whose lane i is lane from(i) of v, which has 8 or 16 lanes of 4 bytes.
func (f *Func) Permute(v Vec, from func(lane int) int) Vec {
	d, m := f.result(v), f.machine.(x86)
	m.op("VPERMPS", m.last(d, v), m.like(d, f.Table(U32, func(lane int) uint64 { return uint64(from(lane)) })), m.in(d))
	return d
}

// PrefetchFar is Prefetch into the second-level cache, which keeps more lines in flight.
func (f *Func) PrefetchFar(a Addr) {
	switch m := f.machine.(type) {
	case x86:
		m.op("PREFETCHT1", a)
	case arm:
		m.scalar("PRFM (R%d), PLDL2KEEP", m.pointer(a))
	}
}

// MaskBits returns a bit for each lane of a comparison of 4-byte elements, with lane 0 lowest. Only x86 has it.
func (f *Func) MaskBits(mask Mask) Int {
	d, m := newInt(), f.machine.(x86)
	if f.tier == AVX512 {
		m.op("KMOVQ", mask.bits.reg, d.reg)
	} else {
		m.op("VMOVMSKPS", m.in(mask.bits), d.reg)
	}
	return d
}

// TakeLowestBit clears the lowest set bit of a variable that is not 0, and returns its index. Only x86 has it.
func (f *Func) TakeLowestBit(variable Int) Int {
	d, m := newInt(), f.machine.(x86)
	m.op("TZCNTQ", variable.reg, d.reg) // without BMI1 it runs as BSF, which gives the same
	m.op("ANDQ", f.AddInt(variable, Imm(-1)).reg, variable.reg)
	return d
}
