package vec

import "math"

// CanConvert reports whether Convert turns from into to. What it lacks needs instructions that AVX2 does not have:
// conversions between floats and U32, I64 or U64, and those that would round twice on the way to a half type.
func CanConvert(to, from Type) bool {
	narrow := func(t Type) bool { return t.Float() || t.Size() < 4 || t == I32 }
	switch {
	case !to.Float() && !from.Float():
		return true
	case isHalf(to):
		return from.Size() < 4 || from == F32
	}
	return narrow(to) && narrow(from)
}

func isHalf(t Type) bool { return t == F16 || t == BF16 }

// Convert returns v's lanes as another type; there must be room for them in a register. Floats round to nearest even.
// Floats become integers by truncating and saturating, NaN becoming 0. Integers wrap.
func (f *Func) Convert(to Type, v Vec) Vec {
	from := v.typ
	require(CanConvert(to, from), "no conversion from %v to %v", from, to)
	require(v.lanes > 0, "converting a constant")
	switch {
	case to == from || to.Size() == from.Size() && !to.Float() && !from.Float():
		return f.inRegister(v).As(to)
	case from == BF16:
		return f.Convert(to, f.Shl(f.convert(U32, v.As(U16)), 16).As(F32))
	case from == F16 && to != F32, isHalf(to) && from != F32:
		return f.Convert(to, f.Convert(F32, v))
	case to == BF16:
		return f.convert(U16, f.Shr(f.roundToBF16(v), 16)).As(BF16)
	case to.Float() && !from.Float():
		return f.convert(to, f.Convert(I32, v))
	case from.Float() && !to.Float():
		return f.Convert(to, f.saturate(to, f.inRegister(v)))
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

// roundToBF16 returns the bits of v, with the nearest bfloat16 in the upper half of each lane.
func (f *Func) roundToBF16(v Vec) Vec {
	bits := v.As(U32)
	odd := f.And(f.Shr(bits, 16), f.Const(U32, 1))
	return f.Select(f.IsNaN(v), f.Or(bits, f.Bits(U32, 0x40<<16)), f.Add(f.Add(bits, f.Bits(U32, 0x7fff)), odd))
}

// saturate truncates floats to I32 lanes within the range of the type to.
func (f *Func) saturate(to Type, v Vec) Vec {
	low, high := 0.0, float64(2*to.signBit()-1)
	if to.Signed() {
		low, high = -float64(to.signBit()), float64(to.signBit()-1)
	}
	v = f.Select(f.Equal(v, v), v, f.Zero(v.typ))
	if to == I32 && v.typ == F32 { // high is not a float32; every tier saturates downwards
		return f.Select(f.Less(v, f.Const(F32, -math.MinInt32)), f.Truncate(v), f.Const(I32, high))
	}
	return f.Truncate(f.AtMost(f.AtLeast(v, f.Const(v.typ, low)), f.Const(v.typ, high)))
}
