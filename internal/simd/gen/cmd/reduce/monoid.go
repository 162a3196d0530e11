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
	sum     = plain(1, constant(0), (*vec.Func).Add)
	twoSums = plain(2, constant(0), (*vec.Func).Add)
	product = plain(1, constant(1), (*vec.Func).Mul)
	maximum = plain(1, lowest, (*vec.Func).Max)
	minimum = plain(1, highest, (*vec.Func).Min)
	peak    = plain(1, lowest, (*vec.Func).AtLeast)

	firstMaximum = search(lowest, (*vec.Func).Max, func(a, b vec.Vec) (low, high vec.Vec) { return a, b })
	firstMinimum = search(highest, (*vec.Func).Min, func(a, b vec.Vec) (low, high vec.Vec) { return b, a })
)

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
