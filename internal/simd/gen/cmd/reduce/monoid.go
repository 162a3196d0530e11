package main

import (
	"math"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// values are the vectors that go together for one set of lanes, such as a maximum and its position.
type values = []vec.Vec

// A monoid says how a pass combines the terms of a line into its totals.
type monoid struct {
	identity func(e *emitter) values
	join     func(e *emitter, earlier, later values) values
	// collapse joins the lanes of some totals. It is nil if join can take them in any order.
	collapse func(e *emitter, totals values) values
}

type binary = func(f *vec.Func, a, b vec.Vec) vec.Vec

var (
	sum         = plain(1, constant(0), (*vec.Func).Add)
	twoSums     = plain(2, constant(0), (*vec.Func).Add)
	product     = plain(1, constant(1), flushedProduct)
	maximum     = plain(1, lowest, (*vec.Func).Max)
	minimum     = plain(1, highest, (*vec.Func).Min)
	fastMaximum = plain(1, lowest, (*vec.Func).AtLeast)

	firstMaximum = search(lowest, (*vec.Func).Max, func(a, b vec.Vec) (low, high vec.Vec) { return a, b })
	firstMinimum = search(highest, (*vec.Func).Min, func(a, b vec.Vec) (low, high vec.Vec) { return b, a })
)

func flushedProduct(f *vec.Func, a, b vec.Vec) vec.Vec {
	p, t := f.Mul(a, b), a.Type()
	if !t.Float() {
		return p
	}
	leastNormal := map[vec.Type]float64{vec.F32: 0x1p-126, vec.F64: 0x1p-1022}[t]
	return f.Select(f.Less(f.Abs(p), f.Const(t, leastNormal)), f.Zero(t), p)
}

var splitProduct = &monoid{
	identity: func(e *emitter) values { return values{e.Const(e.lane, 1), e.Zero(e.lane)} },
	join: func(e *emitter, earlier, later values) values {
		p := split(e, e.Mul(earlier[0], later[0]))
		return values{p[0], e.Add(e.Add(earlier[1], later[1]), p[1])}
	},
}

// split returns a float64 as a fraction between 2⁻⁵² and 4, and an exponent. Zeros, infinities and NaN are their own fractions.
func split(e *emitter, x vec.Vec) values {
	power := e.And(x, e.Const(vec.F64, math.Inf(1)))
	bits := e.AtMost(e.AtLeast(power, e.Const(vec.F64, 0x1p-1022)), e.Const(vec.F64, 0x1p1022)).As(vec.U64)
	reciprocal := e.Sub(e.Bits(vec.U64, 2*1023<<52), bits).As(vec.F64)
	exponent := e.Sub(e.Or(e.Shr(bits, 52).As(vec.F64), e.Const(vec.F64, 0x1p52)), e.Const(vec.F64, 0x1p52+1023))
	return values{e.Mul(x, reciprocal), exponent}
}

// twoSum is numeric.TwoSum.
func twoSum(e *emitter, a, b vec.Vec) values {
	total, zero := e.Add(a, b), e.Zero(e.lane)
	fromB := e.Sub(total, a)
	lost := e.Add(e.Sub(a, e.Sub(total, fromB)), e.Sub(b, fromB))
	return values{total, e.Select(e.Equal(e.Sub(lost, lost), zero), lost, zero)}
}

// plain returns the monoid that applies one operation to each of count totals.
func plain(count int, identity func(*vec.Func, vec.Type) vec.Vec, op binary) *monoid {
	return &monoid{
		identity: func(e *emitter) values {
			return each(count, func(int) vec.Vec { return identity(e.Func, e.lane) })
		},
		join: func(e *emitter, earlier, later values) values {
			return each(count, func(i int) vec.Vec { return op(e.Func, later[i], earlier[i]) })
		},
	}
}

// search returns the monoid of a best value and its first position. ordered puts a worse and a better value in
// ascending order. The identity has position 0, which is the answer if no value beats it.
func search(worst func(*vec.Func, vec.Type) vec.Vec, best binary, ordered func(worse, better vec.Vec) (low, high vec.Vec)) *monoid {
	return &monoid{
		identity: func(e *emitter) values { return values{worst(e.Func, e.lane), e.Zero(e.lane.Int())} },
		join: func(e *emitter, earlier, later values) values {
			var wins vec.Mask
			if low, high := ordered(earlier[0], later[0]); e.lane.Float() {
				wins = e.Unless(e.Equal(earlier[0], earlier[0]), e.LessEqual(high, low))
			} else {
				wins = e.Less(low, high)
			}
			return each(2, func(i int) vec.Vec { return e.Select(wins, later[i], earlier[i]) })
		},
		collapse: func(e *emitter, totals values) values {
			winner := e.Fold(totals[0], func(a, b vec.Vec) vec.Vec { return best(e.Func, a, b) })
			tied := e.Equal(totals[0], winner)
			if e.lane.Float() {
				tied = e.Either(tied, e.IsNaN(totals[0]))
			}
			return values{winner, e.Fold(e.Select(tied, totals[1], highest(e.Func, e.lane.Int())), e.Min)}
		},
	}
}

// joinLanes returns the totals of all the lanes, in every lane.
func (m *monoid) joinLanes(e *emitter, totals values) values {
	if m.collapse != nil {
		return m.collapse(e, totals)
	}
	for group := e.Lanes(e.lane) / 2; group > 0; group /= 2 {
		totals = m.join(e, totals, each(len(totals), func(i int) vec.Vec { return e.Swap(totals[i], group) }))
	}
	return totals
}

func constant(value float64) func(*vec.Func, vec.Type) vec.Vec {
	return func(f *vec.Func, t vec.Type) vec.Vec { return f.Const(t, value) }
}

func lowest(f *vec.Func, t vec.Type) vec.Vec {
	if t.Float() {
		return f.Const(t, math.Inf(-1))
	}
	return f.Bits(t, lowestBits(t))
}

func highest(f *vec.Func, t vec.Type) vec.Vec {
	if t.Float() {
		return f.Const(t, math.Inf(1))
	}
	return f.Bits(t, ^lowestBits(t))
}

func lowestBits(t vec.Type) uint64 {
	if t.Signed() {
		return 1 << (8*t.Size() - 1)
	}
	return 0
}

func each[T any](count int, item func(i int) T) []T {
	items := make([]T, count)
	for i := range items {
		items[i] = item(i)
	}
	return items
}
