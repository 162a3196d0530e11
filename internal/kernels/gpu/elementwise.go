package gpu

import (
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// registerElementwise adds Cast and every elementwise op, except for arithmetic on complex numbers.
func registerElementwise(platform string) {
	type maps = map[*dispatch.Op[opdef.ElementwiseParams]]*elementwise.Op
	register := func(ops maps, inPlace ...string) {
		for def, op := range ops {
			k := mapKernel(platform, inPlace, func(*opdef.ElementwiseParams) *elementwise.Op { return op })
			k.ChecksData = def == opdef.Div || def == opdef.Mod
			registerByPrecision(def, k, op)
		}
	}
	register(maps{
		opdef.Not: elementwise.Not, opdef.Neg: elementwise.Neg, opdef.Abs: elementwise.Abs, opdef.Sign: elementwise.Sign,
		opdef.ReLU: elementwise.ReLU, opdef.Floor: elementwise.Floor, opdef.Ceil: elementwise.Ceil, opdef.Round: elementwise.Round,
		opdef.Sqrt: elementwise.Sqrt, opdef.Rsqrt: elementwise.Rsqrt, opdef.Reciprocal: elementwise.Reciprocal,
		opdef.Exp: elementwise.Exp, opdef.Log: elementwise.Log, opdef.Sin: elementwise.Sin, opdef.Cos: elementwise.Cos,
		opdef.Tanh: elementwise.Tanh, opdef.Erf: elementwise.Erf, opdef.Sigmoid: elementwise.Sigmoid, opdef.SiLU: elementwise.SiLU,
		opdef.IsNaN: elementwise.IsNaN,
	}, "input")
	register(maps{
		opdef.Add: elementwise.Add, opdef.Sub: elementwise.Sub, opdef.Mul: elementwise.Mul, opdef.Div: elementwise.Div,
		opdef.Mod: elementwise.Mod, opdef.Pow: elementwise.Pow, opdef.Maximum: elementwise.Maximum, opdef.Minimum: elementwise.Minimum,
		opdef.And: elementwise.And, opdef.Or: elementwise.Or, opdef.Xor: elementwise.Xor,
		opdef.Equal: elementwise.Equal, opdef.NotEqual: elementwise.NotEqual,
		opdef.Less: elementwise.Less, opdef.LessEqual: elementwise.LessEqual,
		opdef.Greater: elementwise.Greater, opdef.GreaterEqual: elementwise.GreaterEqual,
	}, "a", "b")
	register(maps{opdef.Where: elementwise.Where}, "condition", "a", "b")
	register(maps{opdef.Clip: elementwise.Clip}, "input", "low", "high")

	registerByPrecision(opdef.GELU, mapKernel(platform, []string{"input"}, func(p *opdef.GELUParams) *elementwise.Op {
		if p.Approximate {
			return elementwise.GELUTanh
		}
		return elementwise.GELU
	}), elementwise.GELU)
	registerCast(platform)
}

func registerCast(platform string) {
	k := mapKernel(platform, []string{"input"}, func(p *opdef.CastParams) *elementwise.Op { return elementwise.Cast[p.To] })
	double := tensor.SetOf(tensor.F64)
	k.Types = dispatch.Types{"to": tensor.AllTypes &^ double}
	registerByPrecision(opdef.Cast, k, elementwise.Cast[tensor.F32])

	k.Name, k.Types, k.Features = k.Name+"-to-fp64", dispatch.Types{"to": double}, []string{"fp64"}
	dispatch.Register(opdef.Cast, k)
}

// registerByPrecision registers k for the dtypes of op: apart, those that need double precision.
func registerByPrecision[P any](def *dispatch.Op[P], k dispatch.Kernel[P], op *elementwise.Op) {
	if k.Types == nil {
		k.Types = dispatch.Types{}
	}
	k.Types["T"] = op.DTypes &^ op.FP64DTypes
	dispatch.Register(def, k)
	if op.FP64DTypes != 0 {
		k.Name, k.Types["T"], k.Features = k.Name+"-fp64", op.FP64DTypes, []string{"fp64"}
		dispatch.Register(def, k)
	}
}

func mapKernel[P any](platform string, inPlace []string, choose func(*P) *elementwise.Op) dispatch.Kernel[P] {
	return dispatch.Kernel[P]{
		Name:           platform + "/map",
		Platform:       platform,
		Priority:       priority,
		Strided:        true,
		InPlace:        inPlace,
		ScalarsByValue: true,
		Run:            func(c *dispatch.Call, p *P) error { return runMap(c, choose(p)) },
	}
}

func runMap(c *dispatch.Call, op *elementwise.Op) error {
	if accepted, err := runFlat(c, op); accepted {
		return err
	}
	return runViews(c, op)
}

func runFlat(c *dispatch.Call, op *elementwise.Op) (accepted bool, err error) {
	o := c.Output(0)
	m := elementwise.Flat{Count: o.Len(), Operands: 1 + c.NumInputs(), Fault: c.FaultFlag().Driver()}
	for k := range m.Operands {
		if k > 0 {
			o = c.Input(k - 1)
		}
		if !o.Dense() || o.Len() != m.Count || o.OnHost() {
			return false, nil
		}
		m.Memory[k], m.Offsets[k] = o.Buffer().Driver(), o.Offset()
	}
	return m.Run(gpu.QueueOf(c.Stream().Driver()), op, o.DType())
}

func runViews(c *dispatch.Call, op *elementwise.Op) error {
	m := elementwise.Map{Fault: c.FaultFlag().Driver()}
	m.Output(c.Output(0).Shape(), region(c.Output(0)))
	var input *dispatch.Operand
	for i := range c.NumInputs() {
		if input = c.Input(i); input.OnHost() {
			m.Value(unsafe.Slice((*byte)(input.Pointer()), input.DType().Size()))
		} else {
			m.Input(input.Shape(), region(input))
		}
	}
	return m.Run(gpu.QueueOf(c.Stream().Driver()), op, input.DType(), callScratch{c})
}

// callScratch is an [elementwise.Allocator].
type callScratch struct{ call *dispatch.Call }

func (s callScratch) Allocate(size int) (driver.Memory, int, error) {
	o, err := s.call.Scratch(tensor.U8, size)
	if err != nil {
		return nil, 0, err
	}
	return o.Buffer().Driver(), o.Offset(), nil
}
