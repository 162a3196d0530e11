package gpu

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// registerElementwise adds Cast and every elementwise op, except for arithmetic on complex numbers.
func registerElementwise(platform string) {
	registerMaps[opdef.ElementwiseParams](platform)
	registerMaps[opdef.GELUParams](platform)
	registerCast(platform)
	registerPackedCasts(platform)
}

// registerMaps registers the table's ops whose parameters are a P.
func registerMaps[P any](platform string) {
	for op, def := range table.OpsWith[P]() {
		// A new op runs on the host until it has its formulas.
		if formulas := formulasOf(op); !slices.Contains(formulas, nil) {
			registerByPrecision(def, mapKernel[P](platform, op, formulas), formulas[0])
		}
	}
}

// registerCast is separate from the other ops, because its result's dtype can need double precision too.
func registerCast(platform string) {
	for op, def := range table.OpsWith[opdef.CastParams]() {
		k := mapKernel[opdef.CastParams](platform, op, formulasOf(op))
		double := tensor.SetOf(tensor.F64)
		k.Types = dispatch.Types{"to": tensor.AllTypes &^ double}
		registerByPrecision(def, k, elementwise.Find(op.Name, tensor.F32))

		k.Name, k.Types, k.Features = k.Name+"-to-fp64", dispatch.Types{"to": double}, []string{"fp64"}
		registerKernel(def, k)
	}
}

// formulasOf returns the formulas of each of op's rows.
func formulasOf(op *table.Op) []*elementwise.Op {
	formulas := make([]*elementwise.Op, len(op.Rows))
	for i := range formulas {
		formulas[i] = elementwise.Find(op.Rows[i].Name, op.Rows[i].Result)
	}
	return formulas
}

// registerByPrecision registers k for the dtypes of op, and a second kernel for those of them that need double precision.
func registerByPrecision[P any](def *dispatch.Op[P], k dispatch.Kernel[P], op *elementwise.Op) {
	if k.Types == nil {
		k.Types = dispatch.Types{}
	}
	k.Types["T"] = op.DTypes &^ op.FP64DTypes
	registerKernel(def, k)
	if op.FP64DTypes != 0 {
		k.Name, k.Types["T"], k.Features = k.Name+"-fp64", op.FP64DTypes, []string{"fp64"}
		registerKernel(def, k)
	}
}

func mapKernel[P any](platform string, op *table.Op, formulas []*elementwise.Op) dispatch.Kernel[P] {
	return dispatch.Kernel[P]{
		Name:           platform + "/map",
		Platform:       platform,
		Priority:       priority,
		Strided:        true,
		InPlace:        op.Inputs,
		ChecksData:     op.Guarded,
		Extensions:     op.Extensions,
		ScalarsByValue: true,
		Run: func(c *dispatch.Call, p *P) error {
			row := op.Choose(p)
			return runMap(c, formulas[row], op.Rows[row].Inputs())
		},
	}
}

func runMap(c *dispatch.Call, op *elementwise.Op, inputs []int) error {
	if accepted, err := runFlat(c, op, inputs); accepted {
		return err
	}
	return runViews(c, op, inputs)
}

func runFlat(c *dispatch.Call, op *elementwise.Op, inputs []int) (accepted bool, err error) {
	o := c.Output(0)
	m := elementwise.Flat{Count: o.Len(), Operands: 1 + len(inputs), Fault: c.FaultFlag().Driver()}
	for k := range m.Operands {
		if k > 0 {
			o = c.Input(inputs[k-1])
		}
		if !o.Dense() || o.Len() != m.Count || o.OnHost() {
			return false, nil
		}
		m.Memory[k], m.Offsets[k] = o.Buffer().Driver(), o.Offset()
	}
	return m.Run(queue(c), op, o.DType())
}

func runViews(c *dispatch.Call, op *elementwise.Op, inputs []int) error {
	m := elementwise.Map{Fault: c.FaultFlag().Driver()}
	m.Output(operand(c.Output(0)))
	var input *dispatch.Operand
	for _, i := range inputs {
		if input = c.Input(i); input.OnHost() {
			m.Value(unsafe.Slice((*byte)(input.Pointer()), input.DType().Size()))
		} else {
			m.Input(operand(input))
		}
	}
	return m.Run(queue(c), op, input.DType(), arena(c))
}
