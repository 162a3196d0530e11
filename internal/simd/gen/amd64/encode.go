// Package amd64 encodes the matrix instructions that Go's assembler lacks: AMX, AVX512-BF16, and VNNI without AVX-512.
//
// Being a generator's tool, the package panics on misuse.
package amd64

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"
)

// A Tile is one of AMX's eight registers.
type Tile int

// A Vector is a register of 16, 32 or 64 bytes.
type Vector struct{ Number, Bytes int }

// Memory is the address Base + Index + Offset. Registers have the hardware's numbers, and Index may be NoIndex.
// To a tile's load or store, Index is the distance between rows.
type Memory struct {
	Base, Index, Offset int
	Broadcast           int // if it is not 0, 4 bytes are read and repeated in so many lanes
}

// NoIndex is the number of the stack pointer, which cannot be an index.
const NoIndex = 4

var generalNames = strings.Fields("rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15")

func (t Tile) String() string { return fmt.Sprint("tmm", int(t)) }

func (v Vector) String() string { return fmt.Sprintf("%cmm%d", "xyz"[v.Bytes/32], v.Number) }

func (m Memory) String() string {
	text := "[" + generalNames[m.Base]
	if m.Index != NoIndex {
		text += "+" + generalNames[m.Index]
	}
	if text += fmt.Sprintf("%+d]", m.Offset); m.Broadcast > 0 {
		text += fmt.Sprintf("{1to%d}", m.Broadcast)
	}
	return text
}

// The prefixes that VEX and EVEX imply.
const none, x66, xF3, xF2 = 0, 1, 2, 3

// A form is an opcode of the map 0F38. Its layout has a letter for each operand: r for the reg field of ModRM,
// m for its r/m field, s for that with an index byte even where none is needed, and v for the prefix's register.
type form struct {
	evex           bool
	prefix, opcode byte
	layout         string
}

var forms = map[string]form{
	"ldtilecfg":      {false, none, 0x49, "m"},
	"tilerelease":    {false, none, 0x49, ""},
	"tilezero":       {false, xF2, 0x49, "r"},
	"tileloadd":      {false, xF2, 0x4b, "rs"},
	"tileloaddt1":    {false, x66, 0x4b, "rs"},
	"tilestored":     {false, xF3, 0x4b, "sr"},
	"tdpbf16ps":      {false, xF3, 0x5c, "rmv"},
	"tdpbssd":        {false, xF2, 0x5e, "rmv"},
	"tdpbsud":        {false, xF3, 0x5e, "rmv"},
	"tdpbusd":        {false, x66, 0x5e, "rmv"},
	"tdpbuud":        {false, none, 0x5e, "rmv"},
	"{vex} vpdpbusd": {false, x66, 0x50, "rvm"},
	"{vex} vpdpwssd": {false, x66, 0x52, "rvm"},
	"vpdpbusd":       {true, x66, 0x50, "rvm"},
	"vpdpwssd":       {true, x66, 0x52, "rvm"},
	"vdpbf16ps":      {true, xF3, 0x52, "rvm"},
	"vcvtne2ps2bf16": {true, xF2, 0x72, "rvm"},
}

// An Inst is an instruction, with its operands in Intel's order: the destination first.
type Inst struct {
	Name     string
	Operands []any
}

// String returns the instruction in Intel's syntax.
func (i Inst) String() string {
	operands := make([]string, len(i.Operands))
	for at, o := range i.Operands {
		operands[at] = fmt.Sprint(o)
	}
	return strings.TrimSpace(i.Name + " " + strings.Join(operands, ", "))
}

// Go returns the instruction as a line of Go assembly.
func (i Inst) Go() string {
	var parts []string
	code := i.Encode()
	for ; len(code) >= 4; code = code[4:] {
		parts = append(parts, fmt.Sprintf("LONG $0x%08x", binary.LittleEndian.Uint32(code)))
	}
	for _, b := range code {
		parts = append(parts, fmt.Sprintf("BYTE $0x%02x", b))
	}
	return strings.Join(parts, "; ") + " // " + i.String()
}

// Encode returns the instruction's bytes.
func (i Inst) Encode() []byte {
	f, known := forms[i.Name]
	if !known || len(f.layout) != len(i.Operands) {
		panic(fmt.Sprintf("amd64: no form for %v", i))
	}
	fields, length := map[byte]int{}, 16
	var memory *Memory
	for at, o := range i.Operands {
		switch o := o.(type) {
		case Tile:
			fields[f.layout[at]] = int(o)
		case Vector:
			fields[f.layout[at]], length = o.Number, o.Bytes
		case Memory:
			memory = &o
		}
	}
	reg, rm, v := fields['r'], fields['m'], fields['v']
	tail, x, b, broadcast := []byte{byte(0xc0 | reg&7<<3 | rm&7)}, rm>>4, rm>>3&1, 0
	if memory != nil {
		scale := 1 // EVEX counts a short offset in the bytes that are read
		if memory.Broadcast > 0 {
			scale, broadcast = 4, 1
		} else if f.evex {
			scale = length
		}
		tail, x, b = memory.encode(reg, scale, strings.Contains(f.layout, "s")), memory.Index>>3, memory.Base>>3
	}
	const map0F38 = 2
	inverted, size := ^(reg>>3&1<<7|x<<6|b<<5)&0xe0|map0F38, bits.TrailingZeros(uint(length/16))
	second := ^v&15<<3 | int(f.prefix)
	if f.evex {
		return append([]byte{0x62, byte(inverted | ^reg&16), byte(second | 4), byte(size<<5 | broadcast<<4 | ^v&16>>1), f.opcode}, tail...)
	}
	return append([]byte{0xc4, byte(inverted), byte(second | size<<2), f.opcode}, tail...)
}

// encode returns the ModRM byte and what follows it.
func (m Memory) encode(reg, scale int, indexed bool) []byte {
	const indexFollows, needsOffset = 4, 5
	code := []byte{byte(reg&7<<3 | m.Base&7)}
	if indexed || m.Index != NoIndex || m.Base&7 == indexFollows {
		code = []byte{byte(reg&7<<3 | indexFollows), byte(m.Index&7<<3 | m.Base&7)}
	}
	switch short := int8(m.Offset / scale); {
	case m.Offset == 0 && m.Base&7 != needsOffset:
		return code
	case int(short)*scale == m.Offset:
		code[0] |= 0x40
		return append(code, byte(short))
	}
	code[0] |= 0x80
	return binary.LittleEndian.AppendUint32(code, uint32(m.Offset))
}
