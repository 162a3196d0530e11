package opdef

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/tensor"
)

// MatMulParams give the sizes of each product in the batch: an M×K matrix times a K×N one.
// A vector counts as one row of a, or one column of b. K can be 0.
type MatMulParams struct {
	M, N, K int
}

// MatMul takes a and b. The output's type variable is Out, which is int32 for int8, and otherwise T.
var MatMul = dispatch.Define(dispatch.Definition[MatMulParams]{
	Name: "MatMul", Inputs: twoInputs, Outputs: of("Out", "output"),
	Types: dispatch.Types{"T": productTypes | tensor.SetOf(tensor.I8), "Out": productTypes},
	Promotion: dispatch.Promotion{From: "T", To: "Out", DType: func(dt tensor.DType) tensor.DType {
		if dt == tensor.I8 {
			return tensor.I32
		}
		return dt
	}},
	Check: checkMatMul,
})

const productTypes = tensor.FloatTypes | tensor.ComplexTypes | tensor.IndexTypes

func checkMatMul(c *dispatch.Check, p *MatMulParams) error {
	a, b := c.Input(0).Shape(), c.Input(1).Shape()
	if len(a) == 0 || len(b) == 0 {
		return fmt.Errorf("a has shape %v and b %v, want rank 1 or more; Mul scales by a scalar", a, b)
	}
	batchA, batchB := a[:max(len(a)-2, 0)], b[:max(len(b)-2, 0)]
	p.M, p.N, p.K = 1, 1, a[len(a)-1]
	if rows := b[len(batchB)]; rows != p.K {
		return fmt.Errorf("a has shape %v and b %v, want the %d columns of a to match the %d rows of b", a, b, p.K, rows)
	}
	var space dims
	shape := space[:max(len(batchA), len(batchB))]
	for axis := range shape {
		dimA, dimB := fromEnd(batchA, len(shape)-axis), fromEnd(batchB, len(shape)-axis)
		if shape[axis] = dimA; dimA == 1 {
			shape[axis] = dimB
		} else if dimB != 1 && dimB != dimA {
			return fmt.Errorf("a has shape %v and b %v, want the batch axes %v and %v to broadcast", a, b, batchA, batchB)
		}
	}
	if len(a) > 1 {
		p.M = a[len(a)-2]
		shape = append(shape, p.M)
	}
	if len(b) > 1 {
		p.N = b[len(b)-1]
		shape = append(shape, p.N)
	}
	c.AddOutput(shape...)
	return nil
}

// fromEnd returns the n'th dimension from the end, or 1 past the start.
func fromEnd(shape []int, n int) int {
	if n > len(shape) {
		return 1
	}
	return shape[len(shape)-n]
}

// LinearParams name what is applied to the result, and what accuracy it needs.
type LinearParams struct {
	Activation string `attr:"activation,optional"` // "none", "relu", "gelu", "gelu_tanh" or "silu"
	Precision  string `attr:"precision,optional"`  // "exact", or "int8", which a kernel is free to compute exactly too

	Mixed bool // the weight's dtype is not the input's
}

// MixedWeight is the extension of [Linear] for a weight whose dtype is not the input's.
// A kernel for packed weights also lists their dtypes in its Types, under Weight.
const MixedWeight = "mixed weight"

// weightedInputs declares the inputs of a layer whose weight has the given type variable.
func weightedInputs(weight string) []dispatch.Argument {
	return []dispatch.Argument{{Name: "input", Type: "T"}, {Name: "weight", Type: weight}, {Name: "bias", Type: "T", Optional: true}}
}

// Linear takes input, weight and an optional bias. The weight's type variable is Weight.
var Linear = dispatch.Define(dispatch.Definition[LinearParams]{
	Name: "Linear", Inputs: weightedInputs("Weight"), Outputs: oneOutput,
	Types:      dispatch.Types{"T": tensor.FloatTypes, "Weight": tensor.FloatTypes | tensor.PackedTypes},
	Defaults:   LinearParams{Activation: "none", Precision: "exact"},
	Extensions: map[string]func(*LinearParams) bool{MixedWeight: func(p *LinearParams) bool { return p.Mixed }},
	Check:      checkLinear,
})

func checkLinear(c *dispatch.Check, p *LinearParams) error {
	var space dims
	shape, weight := shapeOf(c.Input(0), &space), c.Input(1).Shape()
	if len(shape) == 0 || len(weight) != 2 || weight[1] != shape[len(shape)-1] {
		return fmt.Errorf("input has shape %v and weight %v, want [..., in] and [out, in]", c.Input(0).Shape(), weight)
	}
	if p.Precision != "exact" && p.Precision != "int8" {
		return fmt.Errorf("precision is %q, want one of [exact int8]", p.Precision)
	}
	p.Mixed = c.Input(1).DType() != c.Input(0).DType()
	shape[len(shape)-1] = weight[0]
	c.AddOutput(shape...)
	return checkEpilogue(c, weight[0], p.Activation)
}

// checkEpilogue checks the bias and the activation of Linear or Conv2D.
func checkEpilogue(c *dispatch.Check, outputs int, activation string) error {
	if bias := c.Input(2); bias != nil && !isVector(bias, outputs) {
		return fmt.Errorf("bias has shape %v, want [%d] as weight's first axis", bias.Shape(), outputs)
	}
	if activation == "none" || table.Activation(activation) != nil {
		return nil
	}
	names := []string{"none"}
	for _, r := range table.Activations {
		names = append(names, r.Activation)
	}
	return fmt.Errorf("activation is %q, want one of %v", activation, names)
}
