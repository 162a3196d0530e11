package vec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/simd/gen/neon"
)

// arm is the machine of NEON. Scalar instructions are in Go's syntax, and vector ones in Arm's.
type arm struct {
	*Func
	out   *neon.File
	pool  pool
	tails map[string]string
}

// assembleARM returns the assembly file of some routines.
func assembleARM(generator string, routines []Routine) []byte {
	out, constants, tails := neon.NewFile(generator), pool{}, map[string]string{}
	for _, r := range routines {
		f := compile(r, NEON, func(f *Func) machine { return arm{f, out, constants, tails} })
		out.Func(r.symbol(NEON), r.Signature, 0, f.signature.size)
		f.steps.write()
	}
	for _, name := range slices.Sorted(maps.Keys(tails)) {
		out.Func(name, "()", 0, 0)
		out.Go("%s", strings.TrimSpace(tails[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(constants)) {
		out.Data(name, []byte(constants[name]))
	}
	return out.Bytes()
}

func (m arm) registerCounts() [classCount]int { return [classCount]int{16, 32, 0} }

// inst returns the step that formats an instruction with write. Registers and vectors become their numbers;
// the destination must be the first of them.
func (m arm) inst(write func(string, ...any), format string, args ...any) step {
	var s step
	for i, arg := range args {
		if v, ok := arg.(Vec); ok {
			args[i] = m.inRegister(v).reg
		}
		switch arg := args[i].(type) {
		case *register:
			s.registers = append(s.registers, arg)
		case *label:
			s.target, args[i] = arg, arg.name
		case parameter:
			args[i] = fmt.Sprintf("%s+%d(FP)", arg.name, arg.offset)
		}
	}
	s.write = func() {
		for i, arg := range args {
			switch arg := arg.(type) {
			case *register:
				args[i] = arg.physical()
			case symbol:
				args[i] = m.pool.symbol(string(arg))
			}
		}
		write(format, args...)
	}
	return s
}

func (m arm) scalar(format string, args ...any) { m.emit(m.inst(m.out.Go, format, args...)) }
func (m arm) op(format string, args ...any)     { m.emit(m.inst(m.out.Inst, format, args...)) }

func (m arm) label(l *label) { m.emit(step{mark: l, write: func() { m.out.Label(l.name) }}) }
func (m arm) jump(l *label)  { m.scalar("B %s", l) }
func (m arm) ret()           { m.scalar("RET") }

func (m arm) written() int { return len(m.out.Bytes()) }

func (m arm) shareFrom(position int) {
	code := m.out.Cut(position)
	name := tailName([]byte(code))
	m.tails[name] = code
	m.out.Go("JMP ·%s(SB)", name)
}

func (m arm) loadArg(d *register, p parameter) {
	m.scalar("%s %s, R%d", either(p.size == 1, "MOVBU", "MOVD"), p, d)
}

func (m arm) moveInt(d *register, a Int) {
	if a.reg == nil {
		m.scalar("MOVD $%d, R%d", a.imm, d)
		return
	}
	m.emit(m.inst(m.out.Go, "MOVD R%[2]d, R%[1]d", d, a.reg).asMove())
}

func (m arm) intOp(op intOp, d *register, b Int) {
	opcode := []string{intAdd: "ADD", intSub: "SUB", intMul: "MUL", intAnd: "AND", intShl: "LSL", intShr: "ASR"}[op]
	switch {
	case b.reg != nil || op == intMul:
		m.scalar("%s R%d, R%d", opcode, m.intRegister(b), d)
	case op == intAdd && b.imm < 0:
		m.scalar("SUB $%d, R%d", -b.imm, d)
	default:
		m.scalar("%s $%d, R%d", opcode, b.imm, d)
	}
}

func (m arm) loadInt(d *register, a Addr)     { m.scalar("MOVD (R%[2]d), R%[1]d", d, m.pointer(a)) }
func (m arm) storeInt(a Addr, from *register) { m.scalar("MOVD R%d, (R%d)", from, m.pointer(a)) }

// pointer returns a register that holds a.
func (m arm) pointer(a Addr) *register {
	if a.index == nil && a.offset == 0 {
		return a.base
	}
	p := newInt()
	if a.index == nil {
		m.scalar("ADD $%[3]d, R%[2]d, R%[1]d", p.reg, a.base, a.offset)
		return p.reg
	}
	m.scalar("ADD R%[3]d, R%[2]d, R%[1]d", p.reg, a.base, a.index)
	m.displace(p, Addr{offset: a.offset})
	return p.reg
}

func (m arm) branch(c comparison, a, b Int, to *label) {
	if b.reg == nil {
		m.scalar("CMP $%d, R%d", b.imm, a.reg)
	} else {
		m.scalar("CMP R%d, R%d", b.reg, a.reg)
	}
	m.scalar("B%s %s", c.condition(), to)
}

func (m arm) branchOnBit(a Int, bit int, set bool, to *label) {
	m.scalar("%s $%d, R%d, %s", either(set, "TBNZ", "TBZ"), bit, a.reg, to)
}

func (m arm) branchOnAny(mask Mask, want bool, to *label) {
	largest, bits := m.newVec(U32, 1), newInt()
	m.op("umaxv s%d, v%d.4s", largest, mask.bits)
	m.op("umov w%d, v%d.s[0]", bits.reg, largest)
	m.scalar("%s R%d, %s", either(want, "CBNZ", "CBZ"), bits.reg, to)
}
