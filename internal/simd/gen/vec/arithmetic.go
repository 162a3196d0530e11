package vec

// An operation is something that each machine has an instruction for, at least for some types.
type operation string

const (
	opAdd    operation = "Add"
	opSub    operation = "Sub"
	opMul    operation = "Mul"
	opMulLow operation = "MulLow" // of the low halves of U64s
	opDiv    operation = "Div"
	opMax    operation = "Max"
	opMin    operation = "Min"
	opMinAbs operation = "MinAbs" // AVX-512 only
	opAnd    operation = "And"
	opOr     operation = "Or"
	opXor    operation = "Xor"
	opAndNot operation = "AndNot"
	opSqrt   operation = "Sqrt"
	opRound  operation = "Round"
	opFloor  operation = "Floor"
	opCeil   operation = "Ceil"
	opTrunc  operation = "Trunc"
	opShl    operation = "Shl"
	opShr    operation = "Shr"
	opShlBy  operation = "ShlBy"
	opShrBy  operation = "ShrBy"
)

// Var returns a new variable that starts as v.
func (f *Func) Var(v Vec) Vec {
	d := f.result(v)
	f.machine.move(d, v)
	return d
}

// Set assigns v to a variable. Values made from the variable by As or Low change with it.
func (f *Func) Set(variable, v Vec) {
	require(variable.reg != nil, "assignment to a constant")
	f.result(variable, v)
	f.machine.move(variable, v)
}

// Add returns a + b. Integers wrap.
func (f *Func) Add(a, b Vec) Vec { return f.commutative(opAdd, a, b) }

// Sub returns a - b.
func (f *Func) Sub(a, b Vec) Vec { return f.binary(opSub, a, b) }

// Mul returns a * b, for floats, integers of 16 and 32 bits and, except on NEON, of 64.
func (f *Func) Mul(a, b Vec) Vec {
	if a.typ.Float() || a.typ.Size() == 2 || a.typ.Size() == 4 {
		return f.commutative(opMul, a, b)
	}
	require(a.typ.Size() == 8 && f.tier != NEON, "no Mul of %v", a.typ)
	x, y := a.As(U64), b.As(U64)
	crossed := f.Add(f.binary(opMulLow, f.Shr(x, 32), y), f.binary(opMulLow, x, f.Shr(y, 32)))
	return f.Add(f.binary(opMulLow, x, y), f.Shl(crossed, 32)).As(a.typ)
}

// MulLow returns the whole products of the low halves of U64s. NEON lacks it.
func (f *Func) MulLow(a, b Vec) Vec {
	require(a.typ == U64 && f.tier != NEON, "no MulLow of %v", a.typ)
	return f.binary(opMulLow, a, b)
}

// Div returns a / b, for floats.
func (f *Func) Div(a, b Vec) Vec { return f.binary(opDiv, needFloat(a), b) }

// MulAdd returns a*b + c, rounded once. It also takes the integers that Mul does.
func (f *Func) MulAdd(a, b, c Vec) Vec { return f.mulAdd(a, b, c, false) }

// NegMulAdd returns c - a*b, rounded once.
func (f *Func) NegMulAdd(a, b, c Vec) Vec { return f.mulAdd(a, b, c, true) }

// AddOuter adds column(i) * row(j) to each variable sums[i][j]. It asks for each operand at its first use,
// and orders its loops so that the fewer stay in registers.
func (f *Func) AddOuter(sums [][]Vec, column, row func(int) Vec) {
	down, across := make([]*Vec, len(sums)), make([]*Vec, len(sums[0]))
	for at := range len(down) * len(across) {
		i, j := at/len(across), at%len(across)
		if len(down) < len(across) {
			i, j = at%len(down), at/len(down)
		}
		if across[j] == nil {
			across[j] = new(row(j))
		}
		if down[i] == nil {
			down[i] = new(column(i))
		}
		f.Set(sums[i][j], f.MulAdd(*down[i], *across[j], sums[i][j]))
	}
}

// Max returns the larger of a and b, or NaN if either is. Of two zeros it returns either.
func (f *Func) Max(a, b Vec) Vec { return f.keepNaN(a, f.AtLeast(b, a)) }

// Min returns the smaller of a and b, or NaN if either is. Of two zeros it returns either.
func (f *Func) Min(a, b Vec) Vec { return f.keepNaN(a, f.AtMost(b, a)) }

// AtLeast is a cheaper Max. A NaN in v is kept, but a NaN in limit gives v or NaN, depending on the tier.
func (f *Func) AtLeast(v, limit Vec) Vec {
	if v.typ.Uint() == U64 && !v.typ.Float() {
		return f.Select(f.Less(v, limit), limit, v)
	}
	return f.binary(opMax, limit, v)
}

// AtMost is to Min as AtLeast is to Max.
func (f *Func) AtMost(v, limit Vec) Vec {
	if v.typ.Uint() == U64 && !v.typ.Float() {
		return f.Select(f.Less(limit, v), limit, v)
	}
	return f.binary(opMin, limit, v)
}

// keepNaN makes up for x86, whose maximum and minimum forget a NaN in their first operand.
func (f *Func) keepNaN(first, result Vec) Vec {
	if !first.typ.Float() || f.tier == NEON {
		return result
	}
	nan := f.IsNaN(first)
	if f.tier == AVX2 { // a true lane has every bit set, which is a NaN
		nan.bits.lanes = result.lanes
		return f.Or(result, nan.bits)
	}
	return f.Select(nan, first, result)
}

// Neg returns -v.
func (f *Func) Neg(v Vec) Vec {
	if v.typ.Float() {
		return f.Xor(v, f.Bits(v.typ, v.typ.signBit()))
	}
	return f.Sub(f.Zero(v.typ), v)
}

// Abs returns |v|, for floats and signed integers.
func (f *Func) Abs(v Vec) Vec {
	if v.typ.Float() {
		return f.And(v, f.Bits(v.typ, v.typ.signBit()-1))
	}
	return f.Max(v, f.Neg(v))
}

// MinAbs returns the smaller of |a| and |b|, for floats that are not NaN. Only AVX-512 has it.
func (f *Func) MinAbs(a, b Vec) Vec {
	require(f.tier == AVX512, "no MinAbs on %v", f.tier)
	return f.binary(opMinAbs, needFloat(a), b)
}

// SignBit returns v with every other bit cleared.
func (f *Func) SignBit(v Vec) Vec { return f.And(v, f.Bits(v.typ, v.typ.signBit())) }

// Sqrt returns the square root of v, correctly rounded.
func (f *Func) Sqrt(v Vec) Vec { return f.unary(opSqrt, v) }

// Round rounds v to the nearest integer, and halves to even.
func (f *Func) Round(v Vec) Vec { return f.unary(opRound, v) }

// Floor rounds v down to an integer.
func (f *Func) Floor(v Vec) Vec { return f.unary(opFloor, v) }

// Ceil rounds v up to an integer.
func (f *Func) Ceil(v Vec) Vec { return f.unary(opCeil, v) }

// And returns a & b. Like the other bit operations, it takes floats too.
func (f *Func) And(a, b Vec) Vec { return f.commutative(opAnd, a, b) }

// Or returns a | b.
func (f *Func) Or(a, b Vec) Vec { return f.commutative(opOr, a, b) }

// Xor returns a ^ b.
func (f *Func) Xor(a, b Vec) Vec { return f.commutative(opXor, a, b) }

// AndNot returns a &^ b.
func (f *Func) AndNot(a, b Vec) Vec { return f.binary(opAndNot, a, b) }

// Shl returns v << bits, for lanes of 16 bits or more.
func (f *Func) Shl(v Vec, bits int) Vec { return f.shift(opShl, v, bits) }

// Shr returns v >> bits, for lanes of 16 bits or more but not I64. Only signed integers keep their sign.
func (f *Func) Shr(v Vec, bits int) Vec {
	require(v.typ != I64, "no Shr of I64")
	return f.shift(opShr, v, bits)
}

// ShlBy is [Func.Shl] by a count for each lane, for lanes of 32 bits or more. A count is unsigned, and may pass the width.
func (f *Func) ShlBy(v, counts Vec) Vec { return f.shiftBy(opShlBy, v, counts) }

// ShrBy is to [Func.Shr] as ShlBy is to Shl. It takes I64 too.
func (f *Func) ShrBy(v, counts Vec) Vec {
	if v.typ != I64 {
		return f.shiftBy(opShrBy, v, counts)
	}
	sign := f.Neg(f.Shr(v.As(U64), 63))
	return f.Xor(f.shiftBy(opShrBy, f.Xor(v.As(U64), sign), counts), sign).As(I64)
}

func (f *Func) shiftBy(op operation, v, counts Vec) Vec {
	require(v.typ.Size() >= 4 && !v.typ.Float(), "no shifts of %v by lane", v.typ)
	if f.tier == NEON { // it reads only a count's low byte, and shifts right by a negative one
		unsigned := v.typ.Uint()
		if counts = f.AtMost(counts.As(unsigned), f.Const(unsigned, 64)); op == opShrBy {
			counts = f.Neg(counts)
		}
	}
	return f.binary(op, v, counts.As(v.typ))
}

func needFloat(v Vec) Vec {
	require(v.typ == F32 || v.typ == F64, "%v is not F32 or F64", v.typ)
	return v
}

func (f *Func) unary(op operation, v Vec) Vec {
	d := f.result(needFloat(v))
	f.machine.unary(op, d, v)
	return d
}

func (f *Func) binary(op operation, a, b Vec) Vec {
	d := f.result(a, b)
	f.machine.binary(op, d, a, b)
	return d
}

// commutative puts a constant last, where x86 can read it from memory.
func (f *Func) commutative(op operation, a, b Vec) Vec {
	if a.reg == nil {
		a, b = b, a
	}
	return f.binary(op, a, b)
}

func (f *Func) mulAdd(a, b, c Vec, subtract bool) Vec {
	if a.reg == nil {
		a, b = b, a
	}
	switch {
	case a.typ.Float():
		needFloat(a)
	case subtract:
		return f.Sub(c, f.Mul(a, b))
	case f.tier == AVX512 && a.typ.Size() == 8:
		return f.Add(c, f.commutative(opMul, a, b))
	case f.tier != NEON:
		return f.Add(c, f.Mul(a, b))
	}
	d := f.result(a, b, c)
	f.machine.mulAdd(d, a, b, c, subtract)
	return d
}

func (f *Func) shift(op operation, v Vec, bits int) Vec {
	require(v.typ.Size() > 1, "no shifts of %v", v.typ)
	d := f.result(v)
	f.machine.shift(op, d, v, bits)
	return d
}
