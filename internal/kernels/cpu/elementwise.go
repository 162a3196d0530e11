package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/cpu/elementwise"
	simdelementwise "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/ops/opdef"
)

// An inputOrder lists an op's inputs as its loops take them.
type inputOrder struct {
	names   []string
	indices [3]int // among the op's; the last is repeated to fill the array
}

var (
	unaryInput     = &inputOrder{[]string{"input"}, [3]int{0, 0, 0}}
	binaryInputs   = &inputOrder{[]string{"a", "b"}, [3]int{0, 1, 1}}
	reversedInputs = &inputOrder{[]string{"b", "a"}, [3]int{1, 0, 0}}
)

var elementwiseOps = []struct {
	op     *dispatch.Op[opdef.ElementwiseParams]
	loops  *simdelementwise.Op
	inputs *inputOrder
}{
	{opdef.Add, &simdelementwise.Add, binaryInputs},
	{opdef.Sub, &simdelementwise.Sub, binaryInputs},
	{opdef.Mul, &simdelementwise.Mul, binaryInputs},
	{opdef.Div, &simdelementwise.Div, binaryInputs},
	{opdef.Mod, &simdelementwise.Mod, binaryInputs},
	{opdef.Pow, &simdelementwise.Pow, binaryInputs},
	{opdef.Maximum, &simdelementwise.Maximum, binaryInputs},
	{opdef.Minimum, &simdelementwise.Minimum, binaryInputs},
	{opdef.Clip, &simdelementwise.Clip, &inputOrder{[]string{"input", "low", "high"}, [3]int{0, 1, 2}}},

	{opdef.Equal, &simdelementwise.Equal, binaryInputs},
	{opdef.NotEqual, &simdelementwise.NotEqual, binaryInputs},
	{opdef.Less, &simdelementwise.Less, binaryInputs},
	{opdef.LessEqual, &simdelementwise.LessEqual, binaryInputs},
	{opdef.Greater, &simdelementwise.Less, reversedInputs},
	{opdef.GreaterEqual, &simdelementwise.LessEqual, reversedInputs},
	{opdef.IsNaN, &simdelementwise.IsNaN, unaryInput},
	{opdef.And, &simdelementwise.And, binaryInputs},
	{opdef.Or, &simdelementwise.Or, binaryInputs},
	{opdef.Xor, &simdelementwise.Xor, binaryInputs},
	{opdef.Not, &simdelementwise.Not, unaryInput},
	{opdef.Where, &simdelementwise.Where, &inputOrder{[]string{"condition", "a", "b"}, [3]int{0, 1, 2}}},

	{opdef.Neg, &simdelementwise.Neg, unaryInput},
	{opdef.Abs, &simdelementwise.Abs, unaryInput},
	{opdef.Sign, &simdelementwise.Sign, unaryInput},
	{opdef.ReLU, &simdelementwise.ReLU, unaryInput},
	{opdef.Floor, &simdelementwise.Floor, unaryInput},
	{opdef.Ceil, &simdelementwise.Ceil, unaryInput},
	{opdef.Round, &simdelementwise.Round, unaryInput},
	{opdef.Sqrt, &simdelementwise.Sqrt, unaryInput},
	{opdef.Rsqrt, &simdelementwise.Rsqrt, unaryInput},
	{opdef.Reciprocal, &simdelementwise.Reciprocal, unaryInput},
	{opdef.Exp, &simdelementwise.Exp, unaryInput},
	{opdef.Log, &simdelementwise.Log, unaryInput},
	{opdef.Sin, &simdelementwise.Sin, unaryInput},
	{opdef.Cos, &simdelementwise.Cos, unaryInput},
	{opdef.Tanh, &simdelementwise.Tanh, unaryInput},
	{opdef.Erf, &simdelementwise.Erf, unaryInput},
	{opdef.Sigmoid, &simdelementwise.Sigmoid, unaryInput},
	{opdef.SiLU, &simdelementwise.SiLU, unaryInput},
}

func init() {
	for _, tier := range isa.Built() {
		for _, e := range elementwiseOps {
			registerMap(e.op, tier, e.inputs, mapper(tier, e.loops, e.inputs))
		}

		erfForm, tanhForm := mapper(tier, &simdelementwise.GELU, unaryInput), mapper(tier, &simdelementwise.GELUTanh, unaryInput)
		registerMap(opdef.GELU, tier, unaryInput, func(c *dispatch.Call, p *opdef.GELUParams) error {
			if p.Approximate {
				return tanhForm(c, nil)
			}
			return erfForm(c, nil)
		})

		var casts [len(simdelementwise.Cast)]mapFunc
		for to, loops := range simdelementwise.Cast {
			casts[to] = mapper(tier, loops, unaryInput)
		}
		registerMap(opdef.Cast, tier, unaryInput, func(c *dispatch.Call, p *opdef.CastParams) error { return casts[p.To](c, nil) })
	}
}

func registerMap[P any](op *dispatch.Op[P], tier isa.Tier, inputs *inputOrder, run func(*dispatch.Call, *P) error) {
	k := kernel(tier, run)
	k.InPlace = inputs.names
	dispatch.Register(op, k)
}

type mapFunc = func(*dispatch.Call, *opdef.ElementwiseParams) error

// mapper returns the function that computes an elementwise op. The dtype of the last input chooses among its loops.
// Were mapper inlined, nothing would be inlined into its copies of that function.
//
//go:noinline
func mapper(tier isa.Tier, loops *simdelementwise.Op, inputs *inputOrder) mapFunc {
	return func(c *dispatch.Call, _ *opdef.ElementwiseParams) error {
		out, x, y, z := c.Output(0), c.Input(inputs.indices[0]), c.Input(inputs.indices[1]), c.Input(inputs.indices[2])
		k, n := &loops[z.DType()], out.Len()
		if out.Dense() && x.Dense() && y.Dense() && z.Dense() && x.Len() == n && y.Len() == n && z.Len() == n && elementwise.Small(k, n) {
			k.Routine(tier)(out.Pointer(), x.Pointer(), y.Pointer(), z.Pointer(), n, false)
		} else {
			mapViews(tier, k, []*dispatch.Operand{out, x, y, z}[:1+len(inputs.names)])
		}
		return nil
	}
}

func mapViews(tier isa.Tier, k *simdelementwise.Kernel, operands []*dispatch.Operand) {
	var nest loop.Nest
	var data elementwise.Pointers
	nest.Reset(operands[0].Shape())
	for i, o := range operands {
		nest.Add(o.Shape(), o.Strides(), 0)
		data[i] = o.Pointer()
	}
	elementwise.Map(tier, k, &nest, &data)
}
