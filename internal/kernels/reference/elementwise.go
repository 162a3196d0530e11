package reference

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
)

type (
	mapParams = opdef.ElementwiseParams
	mapKernel = func(*dispatch.Call, *mapParams)
	number    interface{ wideReal | complex128 }
)

func init() {
	for op, kernels := range map[*dispatch.Op[mapParams]]byKind[mapParams]{
		opdef.Add: numbers(add, add, add, add),
		opdef.Sub: numbers(sub, sub, sub, sub),
		opdef.Mul: numbers(mul, mul, mul, mul),
		opdef.Div: numbers(div, div, div, div),
		opdef.Mod: reals(binary(mod[int64]), binary(mod[uint64]), binary(math.Mod)),
		opdef.Pow: {floats: binary(numeric.Pow)},

		opdef.Maximum: reals(binary(maximum[int64]), binary(maximum[uint64]), binary(maximum[float64])),
		opdef.Minimum: reals(binary(minimum[int64]), binary(minimum[uint64]), binary(minimum[float64])),
		opdef.Clip:    reals(clip[int64], clip[uint64], clip[float64]),

		opdef.Equal:        equality(true),
		opdef.NotEqual:     equality(false),
		opdef.Less:         ordering(func(order int) bool { return order < 0 }),
		opdef.LessEqual:    ordering(func(order int) bool { return order <= 0 }),
		opdef.Greater:      ordering(func(order int) bool { return order > 0 }),
		opdef.GreaterEqual: ordering(func(order int) bool { return order >= 0 }),
		opdef.IsNaN:        {floats: unary(math.IsNaN)},

		opdef.And: {bools: binary(func(a, b bool) bool { return a && b })},
		opdef.Or:  {bools: binary(func(a, b bool) bool { return a || b })},
		opdef.Xor: {bools: binary(func(a, b bool) bool { return a != b })},
		opdef.Not: {bools: unary(func(x bool) bool { return !x })},

		opdef.Neg:  reals(unary(neg[int64]), unary(neg[uint64]), unary(neg[float64])),
		opdef.Abs:  reals(unary(func(x int64) int64 { return max(x, -x) }), unary(same[uint64]), unary(math.Abs)),
		opdef.Sign: reals(unary(sign[int64]), unary(sign[uint64]), unary(sign[float64])),
		opdef.ReLU: reals(unary(relu[int64]), unary(relu[uint64]), unary(relu[float64])),

		opdef.Floor:      {floats: unary(math.Floor)},
		opdef.Ceil:       {floats: unary(math.Ceil)},
		opdef.Round:      {floats: unary(math.RoundToEven)},
		opdef.Sqrt:       {floats: unary(math.Sqrt)},
		opdef.Rsqrt:      {floats: unary(func(x float64) float64 { return 1 / math.Sqrt(x) })},
		opdef.Reciprocal: {floats: unary(func(x float64) float64 { return 1 / x })},
		opdef.Exp:        {floats: unary(numeric.Exp)},
		opdef.Log:        {floats: unary(numeric.Log)},
		opdef.Sin:        {floats: unary(numeric.Sin)},
		opdef.Cos:        {floats: unary(numeric.Cos)},
		opdef.Tanh:       {floats: unary(math.Tanh)},
		opdef.Erf:        {floats: unary(math.Erf)},
		opdef.Sigmoid:    {floats: unary(numeric.Sigmoid)},
		opdef.SiLU:       {floats: unary(numeric.SiLU)},
	} {
		register(op, kernels.run)
	}
	register(opdef.Where, where)
	register(opdef.GELU, gelu)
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
	x, low, high := broadcast[V](c.Input(0)), broadcast[V](c.Input(1)), broadcast[V](c.Input(2))
	compute(c, func(index []int) V { return min(max(x(index), low(index)), high(index)) })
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

func gelu(c *dispatch.Call, p *opdef.GELUParams) {
	form := numeric.GELU
	if p.Approximate {
		form = numeric.GELUTanh
	}
	unary(form)(c, nil)
}
