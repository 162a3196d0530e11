package main

import (
	"slices"

	"github.com/tenon/tenon/internal/simd/gen/elementary"
	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// A pass visits every element of a tile. It can write a result for each, total the terms of each line, or both.
type pass struct {
	name, doc string
	types     []vec.Type
	widens    bool // whether integers of any size are totalled in 64 bits

	given   int                                   // how many values come with each line
	prepare func(e *emitter, given values) values // turns those into what an element needs, if they are not that
	weights int                                   // how many come with each position: the scale, then the bias

	result func(e *emitter, el element) vec.Vec // what to write, if anything
	monoid *monoid                              // how to total, if at all
	terms  func(e *emitter, el element) values  // by default the result, or else the element

	readsLanes, writesLanes bool // whether Src or Dst holds float32 even for a half type

	batched  bool // whether short lines go several at a time; for a plain pass with one total
	numbered bool // whether terms needs positions
	scans    bool // whether to write running sums, which go on from the two given values
	merges   bool // whether it only joins totals, and so only runs across
}

// An element is a vector of the tile, with what is known about its lanes.
type element struct {
	x, position   vec.Vec
	line, weights values
}

var (
	floatLanes = []vec.Type{vec.F32, vec.F64}
	lanes      = append([]vec.Type{vec.I32, vec.I64, vec.U32, vec.U64}, floatLanes...)
	halves     = []vec.Type{vec.F16, vec.BF16}
	floats     = slices.Concat(halves, floatLanes)
	reals      = slices.Concat(halves, lanes)
	wideReals  = append([]vec.Type{vec.I64, vec.U64}, floats...)
	doubles    = []vec.Type{vec.F64}
	allReals   = append([]vec.Type{vec.I8, vec.I16, vec.U8, vec.U16}, reals...)
)

var families = []struct {
	name   string
	passes []pass
}{
	{"totals", []pass{
		{name: "Sum", doc: "totals x, in 64 bits if it is an integer", types: allReals, widens: true, monoid: sum, batched: true},
		{
			name: "Prod", doc: "totals the product of x. A partial product that is subnormal becomes 0, so that underflow shows",
			types: wideReals, widens: true, monoid: product,
		},
		{
			name: "SplitProd", doc: "totals the product of x as a fraction and an exponent of 2, which stay in range",
			types: doubles, monoid: splitProduct, terms: func(e *emitter, el element) values { return split(e, el.x) },
		},
		merge("SplitProd", doubles, splitProduct),
		{name: "Max", doc: "totals the largest x, or NaN if there is one", types: allReals, monoid: maximum, batched: true},
		{name: "Min", doc: "totals the smallest x, or NaN if there is one", types: allReals, monoid: minimum, batched: true},
		{
			name: "Scan", doc: "writes Given[0] + (Given[1] + the sum of x so far). It totals the last of those, and its rounding error",
			types: wideReals, widens: true, given: 2, scans: true,
		},
		{
			name: "Divide", doc: "writes x / Count", types: floatLanes,
			prepare: func(e *emitter, _ values) values { return values{e.scalar(count)} },
			result:  func(e *emitter, el element) vec.Vec { return e.Div(el.x, el.line[0]) },
		},
	}},
	{"search", []pass{
		{
			name: "ArgMax", doc: "totals the first NaN or else the first largest x, and its position as an integer of x's size",
			types: reals, monoid: firstMaximum, numbered: true, terms: withPosition,
		},
		{name: "ArgMin", doc: "is ArgMax for the smallest x", types: reals, monoid: firstMinimum, numbered: true, terms: withPosition},
		merge("ArgMax", lanes, firstMaximum),
		merge("ArgMin", lanes, firstMinimum),
	}},
	{"softmax", []pass{
		{name: "FastMax", doc: "is a cheaper Max, whose total is unspecified if there is a NaN", types: floats, monoid: fastMaximum, batched: true},
		{
			name: "Exp", doc: "writes and totals exp(x - Given[0]), where x is at most Given[0]. It writes no half type, but float32",
			types: floats, given: 1, monoid: sum, writesLanes: true,
			result: func(e *emitter, el element) vec.Vec {
				return elementary.ExpNonPositive(e.Func, e.Sub(el.x, el.line[0]))
			},
		},
		{
			name: "Normalize", doc: "writes x times the reciprocal of Given[0]. It reads what Exp writes",
			types: floats, given: 1, readsLanes: true,
			prepare: func(e *emitter, given values) values { return values{e.Div(e.Const(e.lane, 1), given[0])} },
			result:  func(e *emitter, el element) vec.Vec { return e.Mul(el.x, el.line[0]) },
		},
		{name: "Shift", doc: "writes x - Given[0] - Given[1]", types: floats, given: 2, result: shifted},
	}},
	{"norm", []pass{
		{
			name: "Squares", doc: "totals x²", types: floats, monoid: sum, batched: true,
			terms: func(e *emitter, el element) values { return values{e.Mul(el.x, el.x)} },
		},
		{
			name: "Rescale", doc: "writes x / sqrt(Given[0]/Count + Epsilon) * Scale", types: floats, given: 1, weights: 1,
			prepare: func(e *emitter, given values) values { return values{inverseStdDev(e, average(e, given[0]))} },
			result:  func(e *emitter, el element) vec.Vec { return e.Mul(e.Mul(el.x, el.line[0]), el.weights[0]) },
		},
		{
			name: "Deviations", doc: "totals d and d², where d is x - Given[0]/Count", types: floats, given: 1, monoid: twoSums,
			prepare: func(e *emitter, given values) values { return values{average(e, given[0])} },
			terms: func(e *emitter, el element) values {
				d := e.Sub(el.x, el.line[0])
				return values{d, e.Mul(d, d)}
			},
		},
		{
			name: "Moments", doc: "gives the bits of Deviations from zero, in less time", types: floats, monoid: twoSums,
			terms: func(e *emitter, el element) values { return values{el.x, e.Mul(el.x, el.x)} },
		},
		merge("Deviations", floatLanes, twoSums),
		{
			name: "Standardize", doc: "writes (x - mean) / sqrt(variance + Epsilon) * Scale, given the totals of Sum and Deviations",
			types: floats, given: 3, prepare: moments, weights: 1,
			result: func(e *emitter, el element) vec.Vec { return e.Mul(standardized(e, el), el.weights[0]) },
		},
		{
			name: "StandardizeBiased", doc: "is Standardize plus Bias", types: floats, given: 3, prepare: moments, weights: 2,
			result: func(e *emitter, el element) vec.Vec {
				return e.MulAdd(standardized(e, el), el.weights[0], el.weights[1])
			},
		},
		{
			name: "StandardizeEvenly", doc: "is StandardizeBiased with the first Scale and Bias at every position", types: []vec.Type{vec.F32}, given: 3,
			prepare: func(e *emitter, given values) values {
				return append(moments(e, given), each(2, func(i int) vec.Vec { return e.broadcastWeight(e.field(firstWeight.nth(i))) })...)
			},
			result: func(e *emitter, el element) vec.Vec { return e.MulAdd(standardized(e, el), el.line[3], el.line[4]) },
		},
	}},
}

// merge returns the pass that joins the two totals of another. A pass with one total can do that for itself.
func merge(name string, types []vec.Type, m *monoid) pass {
	return pass{
		name: "Merge" + name, doc: "totals x and Given[0] as the two totals of " + name + ". It only runs across",
		types: types, given: 1, monoid: m, merges: true,
		terms: func(e *emitter, el element) values { return values{el.x, el.line[0].As(m.identity(e)[1].Type())} },
	}
}

func withPosition(_ *emitter, el element) values { return values{el.x, el.position} }

func shifted(e *emitter, el element) vec.Vec { return e.Sub(e.Sub(el.x, el.line[0]), el.line[1]) }

func standardized(e *emitter, el element) vec.Vec { return e.Mul(shifted(e, el), el.line[2]) }

func average(e *emitter, total vec.Vec) vec.Vec { return e.Div(total, e.scalar(count)) }

func inverseStdDev(e *emitter, variance vec.Vec) vec.Vec {
	return e.Div(e.Const(e.lane, 1), e.Sqrt(e.Add(variance, e.scalar(epsilon))))
}

// moments returns the rounded mean, what the rounding lost, and the reciprocal of the standard deviation.
func moments(e *emitter, given values) values {
	lost := average(e, given[1])
	variance := e.AtLeast(e.NegMulAdd(lost, lost, average(e, given[2])), e.Zero(e.lane))
	return values{average(e, given[0]), lost, inverseStdDev(e, variance)}
}
