package vec

import (
	"fmt"
	"slices"
)

// A Tier is an instruction set, named as in package isa.
type Tier string

// The tiers.
const (
	AVX2   Tier = "AVX2"
	AVX512 Tier = "AVX512"
	NEON   Tier = "NEON"
)

// Bytes returns the size of the tier's vector registers.
func (t Tier) Bytes() int { return map[Tier]int{NEON: 16, AVX2: 32, AVX512: 64}[t] }

// A Func is a routine being emitted for one tier.
type Func struct {
	tier      Tier
	machine   machine
	signature signature
	steps     program
	labels    int

	constants []string             // in order of first use
	uses      map[string]int       // of each constant
	resident  map[string]*register // the constants that are loaded on entry
}

// A machine selects instructions for one architecture. Its methods append steps to a Func.
// Those with a destination d write it; sources may be constants.
type machine interface {
	registerCounts() [classCount]int
	label(l *label)
	jump(l *label)
	ret()
	// These two run while the steps are written. shareFrom replaces the code after a position by a jump to one copy of it.
	written() (position int)
	shareFrom(position int)

	loadArg(d *register, p parameter)
	moveInt(d *register, a Int)
	intOp(op intOp, d *register, b Int)
	loadInt(d *register, a Addr)
	storeInt(a Addr, from *register)
	branch(c comparison, a, b Int, to *label)
	branchOnBit(a Int, bit int, set bool, to *label)
	branchOnAny(m Mask, want bool, to *label)

	loadConstant(d *register, bytes string)
	load(d Vec, a Addr)
	store(a Addr, v Vec)
	stream(a Addr, v Vec)
	fence()
	prefetch(a Addr)
	loadBroadcast(d Vec, a Addr)
	broadcastInt(d Vec, from *register)
	firstLanes(n Int) *register
	loadFirst(d Vec, a Addr, s Span)
	storeFirst(a Addr, v Vec, s Span)

	move(d, v Vec)
	unary(op operation, d, v Vec)
	binary(op operation, d, a, b Vec)
	shift(op operation, d, v Vec, bits int)
	mulAdd(d, a, b, c Vec, subtract bool)
	compare(c comparison, a, b Vec) Mask
	combine(op operation, a, b Mask) Mask
	blend(d Vec, m Mask, yes, no Vec)
	convert(d, v Vec)
	swap(d, v Vec, bytes int)
	high(d, v Vec)
	join(d, low, high Vec)
	unzip(d, low, high Vec, odd bool)
	zip(d, a, b Vec, second bool)
}

// Tier returns the instruction set, for the rare body that must know.
func (f *Func) Tier() Tier { return f.tier }

// Bytes returns the size of a vector register.
func (f *Func) Bytes() int { return f.tier.Bytes() }

// Lanes returns how many values of t fill a register.
func (f *Func) Lanes(t Type) int { return f.Bytes() / t.Size() }

// Registers returns the number of vector registers. On AVX2 and NEON, masks take them too.
func (f *Func) Registers() int { return f.machine.registerCounts()[vector] }

func (f *Func) emit(s step) { f.steps = append(f.steps, s) }

func (f *Func) newLabel(purpose string) *label {
	f.labels++
	return &label{name: fmt.Sprint(purpose, f.labels)}
}

func newInt() Int { return Int{reg: &register{class: general}} }

func (f *Func) newVec(t Type, lanes int) Vec {
	require(lanes > 0 && lanes <= f.Lanes(t), "%d lanes of %v do not fit a register", lanes, t)
	return Vec{typ: t, lanes: lanes, reg: &register{class: vector}}
}

// result returns a new vector of the type and length that the operands share.
func (f *Func) result(operands ...Vec) Vec {
	t, lanes := operands[0].typ, 0
	for _, v := range operands {
		require(v.typ == t, "operands are %v and %v", t, v.typ)
		require(v.lanes == 0 || lanes == 0 || v.lanes == lanes, "operands have %d and %d lanes", lanes, v.lanes)
		lanes = max(lanes, v.lanes)
	}
	if lanes == 0 {
		lanes = f.Lanes(t)
	}
	return f.newVec(t, lanes)
}

// placed notes a use of v, and gives it its register if it is a resident constant.
func (f *Func) placed(v Vec) Vec {
	if v.constant == "" {
		return v
	}
	if f.uses[v.constant]++; f.uses[v.constant] == 1 {
		f.constants = append(f.constants, v.constant)
	}
	if r := f.resident[v.constant]; r != nil {
		v.reg, v.constant = r, ""
	}
	return v
}

// inRegister returns v, loaded if it has to be.
func (f *Func) inRegister(v Vec) Vec {
	if v = f.placed(v); v.reg != nil {
		return v
	}
	loaded := Vec{typ: v.typ, lanes: v.lanes, reg: &register{class: vector}}
	if v.memory != nil {
		f.machine.load(loaded, *v.memory)
	} else {
		f.machine.loadConstant(loaded.reg, v.constant)
	}
	return loaded
}

// compile runs r's body with as many of its constants in registers as fit, the most used first.
func compile(r Routine, tier Tier, newMachine func(*Func) machine) *Func {
	defer func() {
		if fault := recover(); fault != nil {
			panic(fmt.Sprintf("%s for %s: %v", r.Name, tier, fault))
		}
	}()
	attempt := func(resident []string) (*Func, bool) {
		f := &Func{tier: tier, signature: parseSignature(r.Signature), uses: map[string]int{}, resident: map[string]*register{}}
		f.machine = newMachine(f)
		for _, bytes := range resident {
			f.resident[bytes] = &register{class: vector}
			f.machine.loadConstant(f.resident[bytes], bytes)
		}
		r.Body(f)
		f.Return()
		return f, f.steps.allocate(f.machine.registerCounts())
	}
	best, fits := attempt(nil)
	require(fits, "out of registers")
	constants := slices.Clone(best.constants)
	slices.SortStableFunc(constants, func(a, b string) int { return best.uses[b] - best.uses[a] })
	for count := min(len(constants), best.Registers()); count > 0; count-- {
		if f, fits := attempt(constants[:count]); fits {
			return f
		}
	}
	return best
}
