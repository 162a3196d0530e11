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
	indices []int // among the op's
}

var (
	unaryInput     = &inputOrder{[]string{"input"}, []int{0}}
	binaryInputs   = &inputOrder{[]string{"a", "b"}, []int{0, 1}}
	reversedInputs = &inputOrder{[]string{"b", "a"}, []int{1, 0}}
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
	{opdef.Clip, &vmath.Clip, &inputOrder{[]string{"input", "low", "high"}, []int{0, 1, 2}}},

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
	{opdef.Where, &vmath.Where, &inputOrder{[]string{"condition", "a", "b"}, []int{0, 1, 2}}},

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
			registerMap(e.op, tier, e.inputs, func(c *dispatch.Call, _ *opdef.ElementwiseParams) error {
				return runMap(c, tier, e.loops, e.inputs.indices)
			})
		}
		registerMap(opdef.GELU, tier, unaryInput, func(c *dispatch.Call, p *opdef.GELUParams) error {
			if p.Approximate {
				return runMap(c, tier, &vmath.GELUTanh, unaryInput.indices)
			}
			return runMap(c, tier, &vmath.GELU, unaryInput.indices)
		})
		registerMap(opdef.Cast, tier, unaryInput, func(c *dispatch.Call, p *opdef.CastParams) error {
			return runMap(c, tier, vmath.Cast[p.To], unaryInput.indices)
		})
	}
}

func registerMap[P any](op *dispatch.Op[P], tier isa.Tier, inputs *inputOrder, run func(*dispatch.Call, *P) error) {
	k := kernel(tier, run)
	k.InPlace = inputs.names
	dispatch.Register(op, k)
}

// runMap computes an elementwise op. The dtype of its last input chooses among its loops.
func runMap(c *dispatch.Call, tier isa.Tier, loops *vmath.Op, inputs []int) error {
	out := c.Output(0)
	k, n := &loops[c.Input(len(inputs)-1).DType()], out.Len()
	var data broadcast.Pointers
	data[0] = out.Pointer()
	dense := out.Dense()
	for i, index := range inputs {
		in := c.Input(index)
		data[i+1], dense = in.Pointer(), dense && in.Dense() && in.Len() == n
	}
	if dense && broadcast.Small(k, n) {
		k.Routine(tier)(data[0], data[1], data[2], data[3], n, false)
		return nil
	}

	var nest loop.Nest
	nest.Reset(out.Shape())
	nest.Add(out.Shape(), out.Strides(), 0)
	for _, index := range inputs {
		nest.Add(c.Input(index).Shape(), c.Input(index).Strides(), 0)
	}
	broadcast.Map(tier, k, &nest, &data)
	return nil
}
