package vec

import "math"

func isHalf(t Type) bool { return t == F16 || t == BF16 }

// isLong reports whether t is an integer type that AVX2 cannot convert to or from floats.
func isLong(t Type) bool { return t == U32 || t == I64 || t == U64 }

// Widest returns the widest type that a conversion passes through. It limits the lanes that Convert can take.
func Widest(to, from Type) Type {
	widest := either(to.Size() > from.Size(), to, from)
	switch {
	case to == from || !to.Float() && !from.Float() || widest.Size() == 8:
		return widest
	case isLong(to) || isLong(from):
		return F64
	}
	return F32
}

// Convert returns v's lanes as another type; see Widest. Floats round once, to nearest even.
// Floats become integers by truncating and saturating, NaN becoming 0. Integers wrap.
func (f *Func) Convert(to Type, v Vec) Vec {
	require(v.lanes > 0, "converting a constant")
	switch from := v.typ; {
	case to == from || to.Size() == from.Size() && !to.Float() && !from.Float():
		return f.inRegister(v).As(to)
	case from == BF16:
		return f.Convert(to, f.Shl(f.convert(U32, v.As(U16)), 16).As(F32))
	case from == F16 && to != F32:
		return f.Convert(to, f.convert(F32, v))
	case to.Float() && !from.Float():
		return f.integerToFloat(to, v)
	case from.Float() && !to.Float():
		return f.floatToInteger(to, f.inRegister(v))
	case isHalf(to) && from == F64:
		const spare = 52 - 12 // what is kept is two bits more than F16 has, and is exact in F32 wherever BF16 is not 0
		return f.Convert(to, f.convert(F32, f.roundToOdd(v.As(U64), spare).As(F64)))
	case to == BF16:
		return f.toBF16(v, true)
	}
	return f.convert(to, v)
}

// Truncate converts floats to I32 more cheaply than Convert. Lanes that are out of range or NaN differ by tier.
func (f *Func) Truncate(v Vec) Vec { return f.convert(I32, needFloat(v)) }

func (f *Func) convert(to Type, v Vec) Vec {
	d := f.newVec(to, v.lanes)
	f.machine.convert(d, v)
	return d
}

// roundToOdd clears v's low bits, and sets the next if any was set. Rounding the result is as rounding v.
func (f *Func) roundToOdd(v Vec, bits int) Vec {
	low := f.Bits(v.typ, 1<<bits-1)
	return f.AndNot(f.Or(v, f.Add(f.And(v, low), low)), low)
}

// toBF16 rounds F32s in the upper half of each lane. That could turn a NaN into an infinity, so those are kept apart.
func (f *Func) toBF16(v Vec, mayBeNaN bool) Vec {
	bits := v.As(U32)
	odd := f.And(f.Shr(bits, 16), f.Const(U32, 1))
	rounded := func() Vec { return f.Add(f.Add(bits, f.Bits(U32, 0x7fff)), odd) }
	if mayBeNaN {
		bits = f.Select(f.IsNaN(v), f.Or(bits, f.Bits(U32, 0x40<<16)), rounded())
	} else {
		bits = rounded()
	}
	return f.convert(U16, f.Shr(bits, 16)).As(BF16)
}

func (f *Func) integerToFloat(to Type, v Vec) Vec {
	if to == BF16 && !isLong(v.typ) {
		word := f.Convert(I32, v)
		if v.typ == I32 { // a large one would round twice
			isSmall := f.Equal(f.Shr(f.Add(word, f.Const(I32, 1<<23)).As(U32), 24), f.Zero(U32))
			word = f.Select(isSmall, word, f.roundToOdd(word, 8))
		}
		return f.toBF16(f.convert(F32, word), false)
	}
	if !isLong(v.typ) {
		return f.Convert(to, f.convert(either(Widest(to, v.typ) == F64, F64, F32), f.Convert(I32, v)))
	}
	// A word is the last bits of the float 2^52 + word, or of 2^84 + word * 2^32.
	lowBase, highBase := f.Const(F64, 0x1p52), f.Const(F64, 0x1p84)
	bits := f.Convert(U64, v)
	if v.typ == U32 {
		return f.Convert(to, f.Sub(f.Or(bits.As(F64), lowBase), lowBase))
	}
	offset := either(v.typ.Signed(), 0x1p63, 0)
	if to != F64 {
		rough := bits
		if v.typ.Signed() {
			rough = f.Add(bits, f.Bits(U64, 1<<52))
		}
		bits = f.Select(f.Equal(f.Shr(rough, 53), f.Zero(U64)), bits, f.roundToOdd(bits, 11))
	}
	low := f.Or(f.And(bits, f.Bits(U64, math.MaxUint32)).As(F64), lowBase)
	high := f.Xor(f.Shr(bits, 32).As(F64), either(v.typ.Signed(), f.Const(F64, 0x1p84+offset), highBase))
	return f.Convert(to, f.Add(f.Sub(high, f.Const(F64, 0x1p84+offset+0x1p52)), low))
}

func (f *Func) floatToInteger(to Type, v Vec) Vec {
	if isLong(to) {
		v = f.Convert(F64, v)
	}
	greatest := either(to.Signed(), to.signBit(), 2*to.signBit()) - 1
	low, high := f.Const(v.typ, either(to.Signed(), -float64(to.signBit()), 0)), f.Const(v.typ, float64(greatest))
	v = f.AtLeast(f.Select(f.Equal(v, v), v, f.Zero(v.typ)), low)
	// Adding 1.5 * 2^52 to an integer leaves it in the last bits.
	word := func(whole Vec) Vec { return f.Add(whole, f.Const(F64, 0x3p51)).As(U64) }
	switch {
	case to == U32:
		return f.Convert(to, word(f.Floor(f.AtMost(v, high))))
	case isLong(to): // here and below, greatest is not a float, and high is one more
		whole := f.unary(opTrunc, v)
		upper := f.Floor(f.Mul(whole, f.Const(F64, 0x1p-32)))
		lower := f.And(word(f.NegMulAdd(upper, f.Const(F64, 0x1p32), whole)), f.Bits(U64, math.MaxUint32))
		return f.Select(f.Less(v, high), f.Or(f.Shl(word(upper), 32), lower).As(to), f.Bits(to, greatest))
	case to == I32 && v.typ == F32:
		return f.Select(f.Less(v, high), f.Truncate(v), f.Bits(to, greatest))
	}
	return f.Convert(to, f.Truncate(f.AtMost(v, high)))
}
