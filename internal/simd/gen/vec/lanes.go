package vec

// Equal returns a == b. As in Go, only NotEqual holds for a NaN.
func (f *Func) Equal(a, b Vec) Mask { return f.machine.compare(equal, a, b) }

// NotEqual returns a != b.
func (f *Func) NotEqual(a, b Vec) Mask { return f.machine.compare(notEqual, a, b) }

// Less returns a < b.
func (f *Func) Less(a, b Vec) Mask { return f.machine.compare(less, a, b) }

// LessEqual returns a <= b.
func (f *Func) LessEqual(a, b Vec) Mask { return f.machine.compare(lessEqual, a, b) }

// IsNaN returns v != v.
func (f *Func) IsNaN(v Vec) Mask { return f.NotEqual(v, v) }

// Both returns a && b.
func (f *Func) Both(a, b Mask) Mask { return f.machine.combine(opAnd, a, b) }

// Either returns a || b.
func (f *Func) Either(a, b Mask) Mask { return f.machine.combine(opOr, a, b) }

// Unless returns a && !b.
func (f *Func) Unless(a, b Mask) Mask { return f.machine.combine(opAndNot, a, b) }

// Select returns yes in the lanes where m is true, and no in the others.
func (f *Func) Select(m Mask, yes, no Vec) Vec {
	require(m.bits.typ.Size() == yes.typ.Size(), "a mask of %v cannot select %v", m.bits.typ, yes.typ)
	bits := m.bits.As(yes.typ)
	if bits.reg.class == vector && no.constant != "" && isZero(no.constant) {
		return f.And(bits, yes)
	}
	d := f.result(bits, yes, no)
	f.machine.blend(d, m, yes, no)
	return d
}

// Swap exchanges each group of lanes with its neighbour: lane i of the result is lane i^group of v.
func (f *Func) Swap(v Vec, group int) Vec {
	d := f.result(v)
	require(group < d.lanes, "no groups of %d in %d lanes", group, d.lanes)
	f.machine.swap(d, f.inRegister(v), group*v.typ.Size())
	return d
}

// Fold combines all of v's lanes, as a balanced tree, and returns the result in every lane: f.Fold(v, f.Add).
func (f *Func) Fold(v Vec, combine func(a, b Vec) Vec) Vec {
	for group := v.lanes / 2; group > 0; group /= 2 {
		v = combine(v, f.Swap(v, group))
	}
	return v
}

// High returns the second half of the lanes of v, which must fill its register.
func (f *Func) High(v Vec) Vec {
	require(v.bytes() == f.Bytes(), "High needs a whole register")
	d := f.newVec(v.typ, v.lanes/2)
	f.machine.high(d, v)
	return d
}

// Join returns the lanes of low and then of high, each of which must fill half a register.
func (f *Func) Join(low, high Vec) Vec {
	require(2*f.result(low, high).bytes() == f.Bytes(), "Join needs two half registers")
	d := f.newVec(low.typ, f.Lanes(low.typ))
	f.machine.join(d, f.inRegister(low), f.inRegister(high))
	return d
}

// Unzip returns the even lanes, or the odd ones, of low and then of high: 16 bytes or more of F32 or F64.
func (f *Func) Unzip(low, high Vec, odd bool) Vec {
	d := f.result(needFloat(low), high)
	require(d.bytes() >= 16, "Unzip needs 16 bytes")
	f.machine.unzip(d, low, high, odd)
	return d
}

// swapIndices returns the byte shuffle, within 16 bytes, that exchanges neighbouring groups of bytes.
func (f *Func) swapIndices(bytes int) Vec {
	return f.Table(U8, func(lane int) uint64 { return uint64(lane%16 ^ bytes) })
}
