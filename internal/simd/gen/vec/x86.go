package vec

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/buildtags"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is the machine of AVX2 and AVX-512. Operands are in Go's order, with the destination last.
type x86 struct {
	*Func
	out   *ir.Function
	pool  pool
	tails map[string]*ir.Function
}

// assembleX86 returns the assembly file of some routines.
func assembleX86(generator string, tier Tier, routines []Routine) ([]byte, error) {
	file, constants, tails := ir.NewFile(), pool{}, map[string]*ir.Function{}
	file.Constraints = buildtags.Not("purego").ToConstraints()
	file.Includes = []string{"textflag.h"}
	for _, r := range routines {
		// The type checker has no package unsafe here, and only the sizes matter.
		signature, err := gotypes.ParseSignature("func" + strings.ReplaceAll(r.Signature, "unsafe.Pointer", "*byte"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Name, err)
		}
		out := ir.NewFunction(r.symbol(tier))
		out.Attributes, out.Signature = attr.NOSPLIT, signature
		compile(r, tier, func(f *Func) machine { return x86{f, out, constants, tails} }).steps.write()
		file.AddSection(out)
	}
	for _, name := range slices.Sorted(maps.Keys(tails)) {
		file.AddSection(tails[name])
	}
	for _, name := range slices.Sorted(maps.Keys(constants)) {
		data := ir.NewStaticGlobal(name)
		data.Attributes = attr.RODATA | attr.NOPTR
		for word := range slices.Chunk([]byte(constants[name]), 8) {
			data.Append(operand.U64(binary.LittleEndian.Uint64(word)))
		}
		file.AddSection(data)
	}
	return printer.NewGoAsm(printer.Config{Name: generator}).Print(file)
}

var x86General = []reg.GPPhysical{
	reg.RAX, reg.RCX, reg.RDX, reg.RBX, reg.RSI, reg.RDI, reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15,
}

func (m x86) registerCounts() [classCount]int {
	if m.tier == AVX512 {
		return [classCount]int{len(x86General), 32, 7}
	}
	return [classCount]int{len(x86General), 16, 0}
}

// wide returns the opcode that the tier has for something, of two.
func (m x86) wide(avx2, avx512 string) string {
	if m.tier == AVX512 {
		return avx512
	}
	return avx2
}

// A view is the part of a vector register that holds a number of bytes.
type view struct {
	*register
	bytes int
}

// A symbol is a constant in memory.
type symbol string

// inst returns the step of an instruction. Its operands are registers, views, addresses, symbols, parameters,
// labels and immediates.
func (m x86) inst(opcode string, operands ...any) step {
	var s step
	for _, o := range slices.Backward(operands) {
		switch o := o.(type) {
		case *register:
			s.registers = append(s.registers, o)
		case view:
			s.registers = append(s.registers, o.register)
		case Addr:
			s.registers = append(s.registers, o.registers()...)
		case *label:
			s.target = o
		}
	}
	s.write = func() { m.print(opcode, operands...) }
	return s
}

func (m x86) op(opcode string, operands ...any) { m.emit(m.inst(opcode, operands...)) }

func (m x86) print(opcode string, operands ...any) {
	inst := &ir.Instruction{Opcode: opcode}
	for _, o := range operands {
		inst.Operands = append(inst.Operands, m.operand(o))
	}
	m.out.AddInstruction(inst)
}

func (m x86) operand(o any) operand.Op {
	switch o := o.(type) {
	case *register:
		if o.class == predicate {
			return reg.Opmask.Lookup(reg.Index(o.physical()+1), reg.S64) // K0 cannot mask
		}
		return x86General[o.physical()]
	case view:
		spec := map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[max(o.bytes, 16)]
		return reg.Vector.Lookup(reg.Index(o.physical()), spec)
	case Addr:
		address := operand.Mem{Base: x86General[o.base.physical()], Disp: o.offset}
		if o.index != nil {
			address = address.Idx(x86General[o.index.physical()], 1)
		}
		return address
	case symbol:
		return operand.NewDataAddr(operand.NewStaticSymbol(m.pool.symbol(string(o))), 0)
	case parameter:
		return operand.NewParamAddr(o.name, o.offset)
	case *label:
		return operand.LabelRef(o.name)
	}
	return operand.I64(o.(int))
}

func (m x86) label(l *label) {
	m.emit(step{mark: l, write: func() { m.out.AddLabel(ir.Label(l.name)) }})
}

func (m x86) jump(l *label) { m.op("JMP", l) }

func (m x86) ret() {
	m.op("VZEROUPPER")
	m.op("RET")
}

func (m x86) written() int { return len(m.out.Nodes) }

func (m x86) shareFrom(position int) {
	code := slices.Clone(m.out.Nodes[position:])
	// The printer writes to memory, and cannot fail.
	text, _ := printer.NewGoAsm(printer.Config{}).Print(&ir.File{Sections: []ir.Section{&ir.Function{Signature: gotypes.NewSignatureVoid(), Nodes: code}}})
	tail := ir.NewFunction(tailName(text))
	tail.Attributes, tail.Nodes, m.tails[tail.Name] = attr.NOSPLIT, code, tail
	m.out.Nodes = m.out.Nodes[:position]
	m.print("JMP", &label{name: "·" + tail.Name + "(SB)"})
}

func (m x86) loadArg(d *register, p parameter) {
	m.op(map[int]string{1: "MOVBQZX", 8: "MOVQ"}[p.size], p, d)
}

// scalar returns a as an operand. Most instructions take 32-bit immediates.
func (m x86) scalar(a Int) any {
	if a.reg == nil && a.imm == int(int32(a.imm)) {
		return a.imm
	}
	return m.intRegister(a)
}

func (m x86) moveInt(d *register, a Int) {
	if a.reg == nil {
		m.op("MOVQ", a.imm, d)
		return
	}
	m.emit(m.inst("MOVQ", a.reg, d).asMove())
}

func (m x86) intOp(op intOp, d *register, b Int) {
	m.op([]string{intAdd: "ADDQ", intSub: "SUBQ", intMul: "IMULQ", intAnd: "ANDQ", intShl: "SHLQ", intShr: "SARQ"}[op], m.scalar(b), d)
}

func (m x86) loadInt(d *register, a Addr)     { m.op("MOVQ", a, d) }
func (m x86) storeInt(a Addr, from *register) { m.op("MOVQ", from, a) }

func (m x86) branch(c comparison, a, b Int, to *label) {
	m.op("CMPQ", a.reg, m.scalar(b))
	m.op("J"+c.condition(), to)
}

func (m x86) branchOnBit(a Int, bit int, set bool, to *label) {
	m.op("TESTQ", m.scalar(Imm(1<<bit)), a.reg)
	m.op(either(set, "JNE", "JEQ"), to)
}

func (m x86) branchOnAny(mask Mask, want bool, to *label) {
	if r := mask.bits.reg; r.class == predicate {
		m.op("KORTESTQ", r, r)
	} else {
		m.op("VPTEST", m.in(mask.bits), m.in(mask.bits))
	}
	m.op(either(want, "JNE", "JEQ"), to)
}
