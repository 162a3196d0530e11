package vec

import (
	"slices"

	"github.com/mmcloughlin/avo/ir"
	"github.com/tenon/tenon/internal/simd/gen/amd64"
)

// The instructions in this file belong to matrix units. A routine that uses one sets [Routine.Only], and its caller checks the CPU.
// They multiply 4-byte words, each of two BF16 or I16 or of four bytes, and add a word's products to one F32 or I32.
// With BF16 they treat subnormals as zero, and their rounding differs by unit.

// Dot adds to each lane of the variable sums the products of the words of a and b in that lane.
// x86 takes BF16 by BF16, I16 by I16, and U8 by I8. NEON takes BF16 by BF16, I8 by I8, U8 by U8, and with i8mm U8 by I8.
func (f *Func) Dot(sums, a, b Vec) {
	if m, ok := f.machine.(x86); ok {
		m.encoded(m.dotName(a.typ, b.typ), m.in(sums), m.like(sums, a), m.like(sums, b))
		return
	}
	f.machine.(arm).op(shaped(a.typ, "%sdot v%d.4s, v%d.T, v%d.T"), armPrefix(a.typ, b.typ), sums, a, b)
}

// DotBroadcast is Dot with the word at an address, whose elements are of type t, in every lane of b. Only AVX-512 has it.
func (f *Func) DotBroadcast(sums, a Vec, t Type, word Addr) {
	require(f.tier == AVX512, "no DotBroadcast on %v", f.tier)
	m := f.machine.(x86)
	m.encoded(m.dotName(a.typ, t), m.in(sums), m.like(sums, a), broadcast{word, sums.lanes})
}

// DotLane is Dot with one word of b in every lane. Only NEON has it.
func (f *Func) DotLane(sums, a, b Vec, word int) {
	f.machine.(arm).op(shaped(a.typ, "%sdot v%d.4s, v%d.T, v%d.%s[%d]"), armPrefix(a.typ, b.typ), sums, a, b, either(a.typ == BF16, "2h", "4b"), word)
}

// DotHalves adds to lane 2i+j of the variable sums the products of half i of a and half j of b. It is NEON's MMLA.
func (f *Func) DotHalves(sums, a, b Vec) {
	f.machine.(arm).op(shaped(a.typ, "%smmla v%d.4s, v%d.T, v%d.T"), armPrefix(a.typ, b.typ), sums, a, b)
}

// JoinBF16 rounds the F32 lanes of low and then of high to nearest even, with the bfloat16 unit of AVX-512 or NEON.
func (f *Func) JoinBF16(low, high Vec) Vec {
	d := f.newVec(BF16, 2*f.result(needFloat(low), high).lanes)
	if m, ok := f.machine.(x86); ok {
		m.encoded("vcvtne2ps2bf16", m.in(d), m.in(high), m.in(low))
		return d
	}
	m, upper := f.machine.(arm), f.newVec(BF16, low.lanes)
	m.op("bfcvtn v%d.4h, v%d.4s", upper, high)
	m.op("bfcvtn v%d.4h, v%d.4s", d, low)
	m.join(d, d, upper)
	return d
}

func armPrefix(a, b Type) string {
	prefix, ok := map[[2]Type]string{{BF16, BF16}: "bf", {I8, I8}: "s", {U8, U8}: "u", {U8, I8}: "us", {I8, U8}: "su"}[[2]Type{a, b}]
	require(ok, "no dot product of %v and %v", a, b)
	return prefix
}

func (m x86) dotName(a, b Type) string {
	name, ok := map[[2]Type]string{{BF16, BF16}: "vdpbf16ps", {U8, I8}: "vpdpbusd", {I16, I16}: "vpdpwssd"}[[2]Type{a, b}]
	require(ok, "no dot product of %v and %v", a, b)
	return m.wide("{vex} ", "") + name
}

// A Tile is one of AMX's eight registers, which the routine allocates itself.
// Go does not keep them for a goroutine, but it never preempts assembly: a routine configures, uses and releases them.
type Tile = amd64.Tile

// ConfigureTiles zeroes the tiles and gives them the shapes in the 64 bytes at a: byte 0 is 1,
// the uint16 at 16+2t is the bytes in a row of tile t, and byte 48+t is its rows.
func (f *Func) ConfigureTiles(a Addr) { f.machine.(x86).encoded("ldtilecfg", a) }

// WholeTiles returns the address of the configuration that gives every tile 16 rows of 64 bytes.
func (f *Func) WholeTiles() Addr {
	const tiles, widths, heights = 8, 16, 48
	config, p := make([]byte, 64), newInt()
	config[0] = 1
	for t := range tiles {
		config[widths+2*t], config[heights+t] = 64, 16
	}
	f.machine.(x86).op("LEAQ", symbol(config), p.reg)
	return p.At(0)
}

// ReleaseTiles spares the system from saving the tiles.
func (f *Func) ReleaseTiles() { f.machine.(x86).encoded("tilerelease") }

// ZeroTile clears t.
func (f *Func) ZeroTile(t Tile) { f.machine.(x86).encoded("tilezero", t) }

// LoadTile reads rows that are a variable number of bytes apart.
func (f *Func) LoadTile(t Tile, a Addr, apart Int) {
	f.machine.(x86).encoded("tileloadd", t, a.Plus(apart))
}

// StreamTile is LoadTile for rows that should not displace others from the first-level cache.
func (f *Func) StreamTile(t Tile, a Addr, apart Int) {
	f.machine.(x86).encoded("tileloaddt1", t, a.Plus(apart))
}

// StoreTile writes rows that are a variable number of bytes apart.
func (f *Func) StoreTile(a Addr, apart Int, t Tile) {
	f.machine.(x86).encoded("tilestored", a.Plus(apart), t)
}

// DotTiles adds to sums the matrix product of a and b, whose elements are words of BF16 by BF16, or of I8 or U8 by either.
func (f *Func) DotTiles(sums, a, b Tile, aType, bType Type) {
	name := "tdpb" + either(aType == I8, "s", "u") + either(bType == I8, "s", "u") + "d"
	f.machine.(x86).encoded(either(aType == BF16, "tdpbf16ps", name), sums, a, b)
}

// A broadcast is a word in memory that fills some lanes.
type broadcast struct {
	Addr
	lanes int
}

// encoded emits an instruction that Go's assembler lacks. Its operands are in Intel's order, with the destination first.
func (m x86) encoded(name string, operands ...any) {
	plain := slices.Clone(operands)
	for i, o := range plain {
		if b, ok := o.(broadcast); ok {
			plain[i] = b.Addr
		}
	}
	slices.Reverse(plain)
	s := m.inst("", plain...)
	s.write = func() {
		inst := amd64.Inst{Name: name}
		for _, o := range operands {
			switch operand := o.(type) {
			case view:
				o = amd64.Vector{Number: operand.physical(), Bytes: max(operand.bytes, 16)}
			case Addr:
				o = encodedAddress(operand, 0)
			case broadcast:
				o = encodedAddress(operand.Addr, operand.lanes)
			}
			inst.Operands = append(inst.Operands, o)
		}
		m.out.AddInstruction(&ir.Instruction{Opcode: inst.Go()})
	}
	m.emit(s)
}

func encodedAddress(a Addr, lanes int) amd64.Memory {
	number := func(r *register) int { return int(x86General[r.physical()].PhysicalIndex()) }
	address := amd64.Memory{Base: number(a.base), Index: amd64.NoIndex, Offset: a.offset, Broadcast: lanes}
	if a.index != nil {
		address.Index = number(a.index)
	}
	return address
}
