package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

var castable = slices.Concat(of(boolean), reals)

// casts returns an op for each dtype to cast to.
func casts() family {
	all := family{name: "cast"}
	for _, to := range castable {
		o := op{name: "castTo" + to.name, doc: "converts a to " + to.name, operands: "TT"}
		for _, from := range castable {
			o.rules = append(o.rules, cast(to, from))
		}
		all.ops = append(all.ops, o)
	}
	return all
}

func castIndex() string {
	var text strings.Builder
	text.WriteString("\n// Cast holds the op that converts to each dtype.\nvar Cast = [...]*Op{\n")
	for _, to := range castable {
		fmt.Fprintf(&text, "tensor.%s: &castTo%[1]s,\n", to.name)
	}
	return text.String() + "}\n"
}

func cast(to, from dtype) rule {
	r := rule{dtypes: of(from), vector: first, result: &to}
	switch {
	case to == from, to.in(ints) && from.in(ints) && to.size == from.size:
		return identity(of(from))
	case to == boolean:
		r.scalar, r.rawBits = "a != 0", from.in(ints)
		r.vector = func(f *fn, v []vec.Vec) vec.Vec { return test((*fn).NotEqual)(f, append(v, f.Zero(v[0].Type()))) }
		if from.in(ints) && from.size < 8 {
			r.vector = unary(atMostOne)
		}
	case to.in(ints) && !from.in(floats): // the sign of the result does not matter, nor the input's unless it widens
		to = to.bits()
		r.scalar, r.rawBits = convert(to, from), to.size < from.size
	default:
		r.scalar = convert(to, from)
		if long := of(u32, i64, u64); from.in(long) || to.in(long) { // these take several instructions
			r.cost = 2
		}
	}
	r.sharedAs = "castTo" + to.name + "From"
	return r
}

// convert returns the Go expression that turns a into the type in which to is computed.
func convert(to, from dtype) string {
	value := "a"
	if from == boolean {
		value = "bit(a)"
	}
	switch {
	case to.in(ints) && from.in(floats):
		return fmt.Sprintf("numeric.Saturate[%s](float64(a))", to.goType)
	case !to.in(halves):
		return fmt.Sprintf("%s(%s)", to.goType, value)
	case from == f64:
		return "numeric.RoundToOdd(a)"
	case from.in(ints) && from.size >= 4:
		return "numeric.RoundToOdd(numeric.OddFloat(a))"
	}
	return fmt.Sprintf("float32(%s)", value)
}
