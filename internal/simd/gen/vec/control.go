package vec

// A comparison's opposite differs from it in the last bit.
type comparison uint8

const (
	equal comparison = iota
	notEqual
	less
	greaterEqual
	lessEqual
	greater
)

// A Cond is a condition to branch on. It is tested anew wherever it is used.
type Cond struct {
	branch func(f *Func, want bool, to *label)
}

// Not returns the opposite condition.
func (c Cond) Not() Cond {
	return Cond{func(f *Func, want bool, to *label) { c.branch(f, !want, to) }}
}

// Equal is the condition a == b.
func (a Int) Equal(b Int) Cond { return a.compare(equal, b) }

// Less is the condition a < b.
func (a Int) Less(b Int) Cond { return a.compare(less, b) }

// AtLeast is the condition a >= b.
func (a Int) AtLeast(b Int) Cond { return a.compare(greaterEqual, b) }

// Greater is the condition a > b.
func (a Int) Greater(b Int) Cond { return a.compare(greater, b) }

// HasBit is the condition a&(1<<bit) != 0. Bit 0 tests a bool.
func (a Int) HasBit(bit int) Cond {
	return Cond{func(f *Func, want bool, to *label) { f.machine.branchOnBit(a, bit, want, to) }}
}

// Any is the condition that some lane of m is true. The vectors compared must have filled their registers.
func (m Mask) Any() Cond {
	return Cond{func(f *Func, want bool, to *label) {
		require(m.bits.bytes() == f.Bytes(), "Any needs a whole register")
		f.machine.branchOnAny(m, want, to)
	}}
}

func (a Int) compare(c comparison, b Int) Cond {
	return Cond{func(f *Func, want bool, to *label) {
		taken := c
		if !want {
			taken ^= 1
		}
		f.machine.branch(taken, Int{reg: f.intRegister(a)}, b, to)
	}}
}

// If emits then, to run when c holds.
func (f *Func) If(c Cond, then func()) {
	end := f.newLabel("skip")
	c.branch(f, false, end)
	then()
	f.machine.label(end)
}

// IfElse emits then, to run when c holds, and otherwise, to run when it does not.
func (f *Func) IfElse(c Cond, then, otherwise func()) {
	end := f.newLabel("done")
	f.If(c, func() {
		then()
		f.machine.jump(end)
	})
	otherwise()
	f.machine.label(end)
}

// While emits a loop that runs body as long as c holds.
func (f *Func) While(c Cond, body func()) {
	f.If(c, func() { f.DoWhile(c, body) })
}

// DoWhile is While for a body that runs at least once.
func (f *Func) DoWhile(c Cond, body func()) {
	f.Loop(func() Cond {
		body()
		return c
	})
}

// Loop emits a loop whose body returns the condition for running it again.
func (f *Func) Loop(body func() Cond) {
	top := f.newLabel("loop")
	f.machine.label(top)
	body().branch(f, true, top)
}

// Repeat emits a loop that runs body n times.
func (f *Func) Repeat(n Int, body func()) {
	left := f.IntVar(n)
	f.While(left.Greater(Imm(0)), func() {
		body()
		f.Advance(Imm(-1), left)
	})
}

// Chunks emits a loop that runs body, and takes size from the variable n, while n is at least size.
func (f *Func) Chunks(n Int, size int, body func()) {
	f.While(n.AtLeast(Imm(size)), func() {
		body()
		f.Advance(Imm(-size), n)
	})
}

// Sweep emits the loops that cover n elements, lanes to a vector: unroll vectors at a time, then one at a time,
// then a partial one. body handles the i'th vector from the current position, and advance moves that position on.
// The position is left at the partial vector, and n is unchanged.
func (f *Func) Sweep(n Int, lanes, unroll int, body func(i int, s Span), advance func(elements int)) {
	left := f.IntVar(n)
	loop := func(vectors int) {
		f.Chunks(left, vectors*lanes, func() {
			for i := range vectors {
				body(i, Whole(lanes))
			}
			advance(vectors * lanes)
		})
	}
	if loop(unroll); unroll > 1 {
		loop(1)
	}
	f.If(left.Greater(Imm(0)), func() { body(0, f.First(left, lanes)) })
}

// Interleave emits body(0) to body(count-1) with their instructions taken in turn, so that long chains of
// dependent instructions overlap. The bodies must be independent of each other and must not branch.
func (f *Func) Interleave(count int, body func(i int)) {
	before, bodies, longest := f.steps, make([]program, count), 0
	for i := range bodies {
		f.steps = nil
		body(i)
		bodies[i], longest = f.steps, max(longest, len(f.steps))
	}
	f.steps = before
	for at := range longest {
		for _, steps := range bodies {
			if at < len(steps) {
				require(steps[at].target == nil, "an interleaved body branches")
				f.emit(steps[at])
			}
		}
	}
}

// condition returns the suffix of the branch that follows a signed comparison, on both architectures.
func (c comparison) condition() string { return [...]string{"EQ", "NE", "LT", "GE", "LE", "GT"}[c] }
