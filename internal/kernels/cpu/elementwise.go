package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/broadcast"
	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/loop"
	"github.com/tenon/tenon/internal/simd/vmath"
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
	loops  *vmath.Op
	inputs *inputOrder
}{
	{opdef.Add, &vmath.Add, binaryInputs},
	{opdef.Sub, &vmath.Sub, binaryInputs},
	{opdef.Mul, &vmath.Mul, binaryInputs},
	{opdef.Div, &vmath.Div, binaryInputs},
	{opdef.Mod, &vmath.Mod, binaryInputs},
	{opdef.Pow, &vmath.Pow, binaryInputs},
	{opdef.Maximum, &vmath.Maximum, binaryInputs},
	{opdef.Minimum, &vmath.Minimum, binaryInputs},
	{opdef.Clip, &vmath.Clip, &inputOrder{[]string{"input", "low", "high"}, [3]int{0, 1, 2}}},

	{opdef.Equal, &vmath.Equal, binaryInputs},
	{opdef.NotEqual, &vmath.NotEqual, binaryInputs},
	{opdef.Less, &vmath.Less, binaryInputs},
	{opdef.LessEqual, &vmath.LessEqual, binaryInputs},
	{opdef.Greater, &vmath.Less, reversedInputs},
	{opdef.GreaterEqual, &vmath.LessEqual, reversedInputs},
	{opdef.IsNaN, &vmath.IsNaN, unaryInput},
	{opdef.And, &vmath.And, binaryInputs},
	{opdef.Or, &vmath.Or, binaryInputs},
	{opdef.Xor, &vmath.Xor, binaryInputs},
	{opdef.Not, &vmath.Not, unaryInput},
	{opdef.Where, &vmath.Where, &inputOrder{[]string{"condition", "a", "b"}, [3]int{0, 1, 2}}},

	{opdef.Neg, &vmath.Neg, unaryInput},
	{opdef.Abs, &vmath.Abs, unaryInput},
	{opdef.Sign, &vmath.Sign, unaryInput},
	{opdef.ReLU, &vmath.ReLU, unaryInput},
	{opdef.Floor, &vmath.Floor, unaryInput},
	{opdef.Ceil, &vmath.Ceil, unaryInput},
	{opdef.Round, &vmath.Round, unaryInput},
	{opdef.Sqrt, &vmath.Sqrt, unaryInput},
	{opdef.Rsqrt, &vmath.Rsqrt, unaryInput},
	{opdef.Reciprocal, &vmath.Reciprocal, unaryInput},
	{opdef.Exp, &vmath.Exp, unaryInput},
	{opdef.Log, &vmath.Log, unaryInput},
	{opdef.Sin, &vmath.Sin, unaryInput},
	{opdef.Cos, &vmath.Cos, unaryInput},
	{opdef.Tanh, &vmath.Tanh, unaryInput},
	{opdef.Erf, &vmath.Erf, unaryInput},
	{opdef.Sigmoid, &vmath.Sigmoid, unaryInput},
	{opdef.SiLU, &vmath.SiLU, unaryInput},
}

func init() {
	for _, tier := range isa.Built() {
		for _, e := range elementwiseOps {
			registerMap(e.op, tier, e.inputs, mapper(tier, e.loops, e.inputs))
		}

		erfForm, tanhForm := mapper(tier, &vmath.GELU, unaryInput), mapper(tier, &vmath.GELUTanh, unaryInput)
		registerMap(opdef.GELU, tier, unaryInput, func(c *dispatch.Call, p *opdef.GELUParams) error {
			if p.Approximate {
				return tanhForm(c, nil)
			}
			return erfForm(c, nil)
		})

		var casts [len(vmath.Cast)]mapFunc
		for to, loops := range vmath.Cast {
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
func mapper(tier isa.Tier, loops *vmath.Op, inputs *inputOrder) mapFunc {
	return func(c *dispatch.Call, _ *opdef.ElementwiseParams) error {
		out, x, y, z := c.Output(0), c.Input(inputs.indices[0]), c.Input(inputs.indices[1]), c.Input(inputs.indices[2])
		k, n := &loops[z.DType()], out.Len()
		if out.Dense() && x.Dense() && y.Dense() && z.Dense() && x.Len() == n && y.Len() == n && z.Len() == n && broadcast.Small(k, n) {
			k.Routine(tier)(out.Pointer(), x.Pointer(), y.Pointer(), z.Pointer(), n, false)
		} else {
			mapViews(tier, k, []*dispatch.Operand{out, x, y, z}[:1+len(inputs.names)])
		}
		return nil
	}
}

func mapViews(tier isa.Tier, k *vmath.Kernel, operands []*dispatch.Operand) {
	var nest loop.Nest
	var data broadcast.Pointers
	nest.Reset(operands[0].Shape())
	for i, o := range operands {
		nest.Add(o.Shape(), o.Strides(), 0)
		data[i] = o.Pointer()
	}
	broadcast.Map(tier, k, &nest, &data)
}
