package vec

import "math/bits"

// A Span says how many elements a load or a store moves.
type Span struct {
	lanes int
	count *register // nil when all the lanes move
	mask  *register // the same as a predicate, where the tier has them
}

// Whole is the span of lanes elements, a power of two. Whole(1) moves a single value, to or from the first lane.
func Whole(lanes int) Span { return Span{lanes: lanes} }

// First is the span of the first n of lanes elements, 0 ≤ n < lanes. No other byte of memory is touched,
// and the other lanes load as zero. n must not change while the span is in use.
func (f *Func) First(n Int, lanes int) Span {
	count := f.intRegister(n)
	return Span{lanes, count, f.machine.firstLanes(Int{reg: count})}
}

// Partial reports whether s came from First.
func (s Span) Partial() bool { return s.count != nil }

// Pad returns v with the lanes that s leaves out taken from fill.
func (f *Func) Pad(v Vec, s Span, fill Vec) Vec {
	if !s.Partial() {
		return v
	}
	count := f.BroadcastInt(v.typ.Int(), Int{reg: s.count})
	count.lanes = v.lanes
	return f.Select(f.Less(f.Iota(count.typ), count), v, fill)
}

// Load reads a vector, at any alignment.
func (f *Func) Load(t Type, a Addr, s Span) Vec {
	d := f.newVec(t, s.lanes)
	if s.Partial() {
		f.machine.loadFirst(d, a, s)
	} else {
		f.machine.load(d, a)
	}
	return d
}

// LoadAs reads elements of type stored and converts them to t.
func (f *Func) LoadAs(t, stored Type, a Addr, s Span) Vec {
	if s.Partial() || stored.Size() >= t.Size() {
		return f.Convert(t, f.Load(stored, a, s))
	}
	return f.Convert(t, Vec{typ: stored, lanes: s.lanes, memory: &a})
}

// Store writes a vector, at any alignment.
func (f *Func) Store(a Addr, s Span, v Vec) {
	require(v.lanes == 0 || v.lanes >= s.lanes, "storing %d of %d lanes", s.lanes, v.lanes)
	v = f.inRegister(v)
	v.lanes = s.lanes
	if s.Partial() {
		f.machine.storeFirst(a, v, s)
	} else {
		f.machine.store(a, v)
	}
}

// StoreAs converts v to the type stored and writes it.
func (f *Func) StoreAs(stored Type, a Addr, s Span, v Vec) { f.Store(a, s, f.Convert(stored, v)) }

// Stream writes v past the cache, where the tier can. a must be aligned to v's size,
// and Fence must run before another thread reads the memory.
func (f *Func) Stream(a Addr, v Vec) { f.machine.stream(a, f.inRegister(v)) }

// Fence orders earlier Streams before later stores.
func (f *Func) Fence() { f.machine.fence() }

// Prefetch asks for the cache line at a, which need not be mapped.
func (f *Func) Prefetch(a Addr) { f.machine.prefetch(a) }

// Broadcast reads one element into every lane.
func (f *Func) Broadcast(t Type, a Addr) Vec {
	d := f.newVec(t, f.Lanes(t))
	f.machine.loadBroadcast(d, a)
	return d
}

// BroadcastInt puts the low bits of n in every lane.
func (f *Func) BroadcastInt(t Type, n Int) Vec {
	d := f.newVec(t, f.Lanes(t))
	f.machine.broadcastInt(d, f.intRegister(n))
	return d
}

// A shifter moves whole registers by bytes, which is how a tier without predicates makes partial vectors.
type shifter interface {
	shiftIn(d Vec, a Addr, bytes int) // d = d<<bytes | the bytes at a
	shiftOut(d Vec, bytes int)        // d >>= bytes, leaving anything at the top
}

// loadPieces reads a piece for each bit of the count, from the end backwards, shifting each in at the bottom.
func (f *Func) loadPieces(m shifter, d Vec, a Addr, s Span) {
	count := Int{reg: s.count}
	p := f.ShlInt(count, d.typ.logSize())
	f.Advance(Int{reg: a.base}, p)
	f.displace(p, a)
	f.machine.move(d, f.Zero(d.typ))
	for bit := range bits.Len(uint(s.lanes - 1)) {
		f.If(count.HasBit(bit), func() {
			f.Advance(Imm(-d.typ.Size()<<bit), p)
			m.shiftIn(d, p.At(0), d.typ.Size()<<bit)
		})
	}
}

// storePieces writes a piece for each bit of the count, shifting each out at the bottom.
func (f *Func) storePieces(m shifter, a Addr, v Vec, s Span) {
	p, rest := f.IntVar(Int{reg: a.base}), f.Var(v)
	f.displace(p, a)
	for bit := bits.Len(uint(s.lanes-1)) - 1; bit >= 0; bit-- {
		f.If(Int{reg: s.count}.HasBit(bit), func() {
			rest.lanes = 1 << bit
			if f.machine.store(p.At(0), rest); bit > 0 {
				m.shiftOut(rest, rest.bytes())
				f.Advance(Imm(rest.bytes()), p)
			}
		})
	}
}

// displace adds a's index and offset to the variable p.
func (f *Func) displace(p Int, a Addr) {
	if a.index != nil {
		f.Advance(Int{reg: a.index}, p)
	}
	if a.offset != 0 {
		f.Advance(Imm(a.offset), p)
	}
}
