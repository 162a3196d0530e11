package vec

type intOp uint8

const (
	intAdd intOp = iota
	intSub
	intMul
	intAnd
	intShl
	intShr
)

// IntVar returns a new variable that starts as a.
func (f *Func) IntVar(a Int) Int {
	d := newInt()
	f.SetInt(d, a)
	return d
}

// SetInt assigns a to a variable.
func (f *Func) SetInt(variable, a Int) { f.machine.moveInt(variable.reg, a) }

// Advance adds by to each of the variables.
func (f *Func) Advance(by Int, variables ...Int) {
	for _, v := range variables {
		f.machine.intOp(intAdd, v.reg, by)
	}
}

// AddInt returns a + b.
func (f *Func) AddInt(a, b Int) Int { return f.intOp(intAdd, a, b) }

// SubInt returns a - b.
func (f *Func) SubInt(a, b Int) Int { return f.intOp(intSub, a, b) }

// MulInt returns a * b.
func (f *Func) MulInt(a, b Int) Int { return f.intOp(intMul, a, b) }

// AndInt returns a & b.
func (f *Func) AndInt(a, b Int) Int { return f.intOp(intAnd, a, b) }

// ShlInt returns a << bits.
func (f *Func) ShlInt(a Int, bits int) Int { return f.intOp(intShl, a, Imm(bits)) }

// ShrInt returns a >> bits, keeping the sign.
func (f *Func) ShrInt(a Int, bits int) Int { return f.intOp(intShr, a, Imm(bits)) }

// LoadInt reads 8 bytes.
func (f *Func) LoadInt(a Addr) Int {
	d := newInt()
	f.machine.loadInt(d.reg, a)
	return d
}

// StoreInt writes 8 bytes.
func (f *Func) StoreInt(a Addr, value Int) { f.machine.storeInt(a, f.intRegister(value)) }

func (f *Func) intOp(op intOp, a, b Int) Int {
	d := f.IntVar(a)
	f.machine.intOp(op, d.reg, b)
	return d
}

func (f *Func) intRegister(a Int) *register {
	if a.reg == nil {
		a = f.IntVar(a)
	}
	return a.reg
}
