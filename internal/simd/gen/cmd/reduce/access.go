package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// load reads the i'th vector of elements or weights from p.
func (e *emitter) load(p vec.Int, i int, s vec.Span) vec.Vec {
	if !e.paired {
		return e.LoadAs(e.lane, e.src, p.At(i*e.Lanes(e.lane)*e.src.Size()), s)
	}
	pairs := e.Load(vec.U32, p.At(i/2*e.Bytes()), s)
	if i%2 == 0 {
		return e.Shl(pairs, 16).As(vec.F32)
	}
	return e.upperHalves(pairs).As(vec.F32)
}

// store writes the i'th vector of results from c.
func (e *emitter) store(c *cursor, i int, s vec.Span, v vec.Vec) {
	at := c.y.At(i * e.Lanes(e.lane) * e.dst.Size())
	switch {
	case e.dst != vec.BF16:
		e.StoreAs(e.dst, at, s, v)
	case !e.paired:
		e.StoreAs(vec.U16, at, s, e.Shr(e.rounded(v), 16))
	case i%2 == 0:
		c.evens = e.Shr(e.rounded(v), 16)
	default:
		e.Store(c.y.At(i/2*e.Bytes()), s, e.Or(c.evens, e.upperHalves(e.rounded(v))))
	}
}

// canPair reports whether a group along can take its bfloat16s as a vector of the even ones and a vector of the odd,
// which needs no shuffles. That suits the passes that do not depend on the order within a line.
func (e *emitter) canPair(vectors int) bool {
	return e.src == vec.BF16 && e.dst == vec.BF16 && vectors%2 == 0 && !e.numbered && !e.scans
}

func (e *emitter) upperHalves(v vec.Vec) vec.Vec { return e.And(v, e.Bits(vec.U32, 0xffff0000)) }

// rounded returns the bits of v with the nearest bfloat16 in the upper half of each lane. A NaN needs no care:
// it came from a bfloat16 or from the processor, so its lower half is zero and nothing carries.
func (e *emitter) rounded(v vec.Vec) vec.Vec {
	bits := v.As(vec.U32)
	odd := e.And(e.Shr(bits, 16), e.Const(vec.U32, 1))
	return e.Add(e.Add(bits, e.Bits(vec.U32, 0x7fff)), odd)
}
