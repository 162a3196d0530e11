package reference

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/ops/opdef"
)

type (
	mapParams = opdef.ElementwiseParams
	mapKernel = func(*dispatch.Call, *mapParams)
	number    interface{ wideReal | complex128 }
)

// Functions has, by the name of its row, each elementwise function of one float.
var Functions = map[string]func(float64) float64{
	"Floor":      math.Floor,
	"Ceil":       math.Ceil,
	"Round":      math.RoundToEven,
	"Sqrt":       math.Sqrt,
	"Rsqrt":      func(x float64) float64 { return 1 / math.Sqrt(x) },
	"Reciprocal": func(x float64) float64 { return 1 / x },
	"Exp":        numeric.Exp,
	"Log":        numeric.Log,
	"Sin":        numeric.Sin,
	"Cos":        numeric.Cos,
	"Log1p":      math.Log1p,
	"Expm1":      math.Expm1,
	"Tan":        numeric.Tan,
	"Asin":       numeric.Asin,
	"Acos":       numeric.Acos,
	"Atan":       math.Atan,
	"Tanh":       math.Tanh,
	"Erf":        math.Erf,
	"Sigmoid":    numeric.Sigmoid,
	"ReLU":       relu[float64],
	"SiLU":       numeric.SiLU,
	"GELU":       numeric.GELU,
	"GELUTanh":   numeric.GELUTanh,
}

// formulas has the rows that take other dtypes, or more inputs.
var formulas = map[string]byKind[mapParams]{
	"Add": numbers(add, add, add, add),
	"Sub": numbers(sub, sub, sub, sub),
	"Mul": numbers(mul, mul, mul, mul),
	"Div": numbers(div, div, div, div),
	"Mod": reals(binary(mod[int64]), binary(mod[uint64]), binary(math.Mod)),
	"Pow": reals(binary(power[int64]), binary(power[uint64]), binary(numeric.Pow)),

	"FloorDiv":  reals(binary(floorDiv), binary(div[uint64]), binary(numeric.FloorDiv)),
	"Remainder": reals(binary(func(a, b int64) int64 { return a - floorDiv(a, b)*b }), binary(mod[uint64]), binary(numeric.Remainder)),
	"Atan2":     {floats: binary(numeric.Atan2)},

	"Maximum": reals(binary(maximum[int64]), binary(maximum[uint64]), binary(maximum[float64])),
	"Minimum": reals(binary(minimum[int64]), binary(minimum[uint64]), binary(minimum[float64])),
	"Clip":    reals(clip[int64], clip[uint64], clip[float64]),

	"Equal":        equality(true),
	"NotEqual":     equality(false),
	"Less":         ordering(func(order int) bool { return order < 0 }),
	"LessEqual":    ordering(func(order int) bool { return order <= 0 }),
	"Greater":      ordering(func(order int) bool { return order > 0 }),
	"GreaterEqual": ordering(func(order int) bool { return order >= 0 }),
	"Where":        {bools: where},
	"IsNaN":        {floats: unary(math.IsNaN)},

	"And": bitwise(func(a, b bool) bool { return a && b }, func(a, b uint64) uint64 { return a & b }),
	"Or":  bitwise(func(a, b bool) bool { return a || b }, func(a, b uint64) uint64 { return a | b }),
	"Xor": bitwise(func(a, b bool) bool { return a != b }, func(a, b uint64) uint64 { return a ^ b }),
	"Not": {bools: unary(func(x bool) bool { return !x }), signed: unary(complement[int64]), unsigned: unary(complement[uint64])},

	"ShiftLeft":  {signed: binary(shiftLeft[int64]), unsigned: binary(shiftLeft[uint64])},
	"ShiftRight": {signed: binary(shiftRight[int64]), unsigned: binary(shiftRight[uint64])},

	"Neg":  reals(unary(neg[int64]), unary(neg[uint64]), unary(neg[float64])),
	"Abs":  reals(unary(func(x int64) int64 { return max(x, -x) }), unary(same[uint64]), unary(math.Abs)),
	"Sign": reals(unary(sign[int64]), unary(sign[uint64]), unary(sign[float64])),
	"ReLU": reals(unary(relu[int64]), unary(relu[uint64]), unary(relu[float64])),
}

func init() {
	registerElementwise[opdef.ElementwiseParams]()
	registerElementwise[opdef.GELUParams]()
	registerOptingIn(opdef.Cast, cast, dispatch.Types{"T": everyType, "to": everyType})
}

func registerElementwise[P any]() {
	for op, def := range table.OpsWith[P]() {
		k := kernel(func(c *dispatch.Call, p *P) { formulaOf(&op.Rows[op.Choose(p)]).run(c, nil) })
		k.Types, k.Extensions = dispatch.Types{"T": op.Rows[0].Types}, op.Extensions
		dispatch.Register(def, k)
	}
}

func formulaOf(row *table.Row) byKind[mapParams] {
	if formula, ok := formulas[row.Op.Name]; ok {
		return formula
	}
	return byKind[mapParams]{floats: unary(Functions[row.Name])}
}

func add[V number](a, b V) V         { return a + b }
func sub[V number](a, b V) V         { return a - b }
func mul[V number](a, b V) V         { return a * b }
func div[V number](a, b V) V         { return a / b }
func mod[V int64 | uint64](a, b V) V { return a % b }
func maximum[V wideReal](a, b V) V   { return max(a, b) }
func minimum[V wideReal](a, b V) V   { return min(a, b) }
func neg[V wideReal](x V) V          { return -x }
func relu[V wideReal](x V) V         { return max(x, 0) }
func isNaN[V wideReal](x V) bool     { return math.IsNaN(float64(x)) }

func complement[V int64 | uint64](x V) V    { return ^x }
func shiftLeft[V int64 | uint64](a, b V) V  { return a << uint64(b) }
func shiftRight[V int64 | uint64](a, b V) V { return a >> uint64(b) }

func floorDiv(a, b int64) int64 {
	if a%b != 0 && a < 0 != (b < 0) {
		return a/b - 1
	}
	return a / b
}

func power[V int64 | uint64](a, b V) V {
	switch {
	case b == 0:
		return 1
	case b%2 == 0:
		return power(a*a, b/2)
	}
	return a * power(a*a, b/2)
}

func bitwise(onBools func(a, b bool) bool, onBits func(a, b uint64) uint64) byKind[mapParams] {
	signed := func(a, b int64) int64 { return int64(onBits(uint64(a), uint64(b))) }
	return byKind[mapParams]{bools: binary(onBools), signed: binary(signed), unsigned: binary(onBits)}
}

func sign[V wideReal](x V) V {
	if isNaN(x) {
		return x
	}
	return V(cmp.Compare(x, 0))
}

// broadcast returns a reader of an input's element for an index of the output.
func broadcast[V any](o *dispatch.Operand) func(index []int) V {
	get := arrayOf[V](o).get
	return func(index []int) V { return get(positionOf(index, o.Shape())) }
}

// compute sets each element of the output from its index.
func compute[R any](c *dispatch.Call, value func(index []int) R) {
	set := arrayOf[R](c.Output(0)).set
	for position, index := range indices(c.Output(0).Shape()) {
		set(position, value(index))
	}
}

func unary[V, R any](f func(V) R) mapKernel {
	return func(c *dispatch.Call, _ *mapParams) {
		x, y := arrayOf[V](c.Input(0)), arrayOf[R](c.Output(0))
		for position := range c.Output(0).Len() {
			y.set(position, f(x.get(position)))
		}
	}
}

func binary[V, R any](f func(a, b V) R) mapKernel {
	return func(c *dispatch.Call, _ *mapParams) {
		a, b := broadcast[V](c.Input(0)), broadcast[V](c.Input(1))
		compute(c, func(index []int) R { return f(a(index), b(index)) })
	}
}

func numbers(
	signed func(a, b int64) int64, unsigned func(a, b uint64) uint64,
	floats func(a, b float64) float64, complexes func(a, b complex128) complex128,
) byKind[mapParams] {
	return byKind[mapParams]{nil, binary(signed), binary(unsigned), binary(floats), binary(complexes)}
}

func equality(want bool) byKind[mapParams] {
	return byKind[mapParams]{equal[bool](want), equal[int64](want), equal[uint64](want), equal[float64](want), equal[complex128](want)}
}

func equal[V comparable](want bool) mapKernel {
	return binary(func(a, b V) bool { return (a == b) == want })
}

func ordering(holds func(order int) bool) byKind[mapParams] {
	return reals(ordered[int64](holds), ordered[uint64](holds), ordered[float64](holds))
}

func ordered[V wideReal](holds func(order int) bool) mapKernel {
	return binary(func(a, b V) bool { return !isNaN(a) && !isNaN(b) && holds(cmp.Compare(a, b)) })
}

func clip[V wideReal](c *dispatch.Call, _ *mapParams) {
	x := broadcast[V](c.Input(0))
	for i, limit := range []func(a, b V) V{maximum[V], minimum[V]} {
		if c.Input(1+i) != nil {
			unlimited, bound := x, broadcast[V](c.Input(1+i))
			x = func(index []int) V { return limit(unlimited(index), bound(index)) }
		}
	}
	compute(c, x)
}

func where(c *dispatch.Call, _ *mapParams) {
	condition := broadcast[bool](c.Input(0))
	for position, index := range indices(c.Output(0).Shape()) {
		chosen := c.Input(2)
		if condition(index) {
			chosen = c.Input(1)
		}
		copy(element(c.Output(0), position), element(chosen, positionOf(index, chosen.Shape())))
	}
}
