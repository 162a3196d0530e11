package fused

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// An Epilogue is what follows a product.
type Epilogue struct {
	Activation string // as in opdef.LinearParams
	Combine    numeric.Combine
}

// Other is the index of the input that an epilogue combines with the product. It has the output's shape.
const Other = 3

// MatMulParams are those of [MatMul].
type MatMulParams struct {
	opdef.MatMulParams
	Epilogue
}

// Conv2DParams are those of [Conv2D], which adds its other input before its activation.
type Conv2DParams struct {
	opdef.Conv2DParams
	Packs bool // the weights are constant, and a kernel may keep a packed copy from when it is prepared
}

// These are the ops of the same names, for floats, with an epilogue. MatMul's bias is always omitted.
// A kernel has the name of the op's kernel that it extends, so that a plan can tell that it keeps the same product.
var (
	Linear = define[Epilogue]("Linear", productInputs, oneOutput)
	MatMul = define[MatMulParams]("MatMul", productInputs, oneOutput)
	Conv2D = define[Conv2DParams]("Conv2D", productInputs, oneOutput)
)

// MixedLinearParams are those of [MixedLinear].
type MixedLinearParams struct {
	Epilogue
	Precision string // as in opdef.LinearParams
}

// MixedLinear is [Linear] for a weight whose dtype, the type variable Weight, is not the input's.
var MixedLinear = dispatch.Define(dispatch.Definition[MixedLinearParams]{
	Name:   record.FusedPrefix + "MixedLinear",
	Inputs: []dispatch.Argument{productInputs[0], {Name: "weight", Type: "Weight"}, bias, productInputs[Other]}, Outputs: oneOutput,
	Types: dispatch.Types{"T": tensor.FloatTypes, "Weight": tensor.FloatTypes | tensor.PackedTypes},
	Check: func(*dispatch.Check, *MixedLinearParams) error { return nil },
})

// These are the norm of input + addend. A second output, if there is one, gets that sum, rounded as Add rounds it.
// All of those have one shape, and either input may be the very same view as either output.
var (
	AddLayerNorm = define[opdef.NormParams]("AddLayerNorm", normInputs, someOutputs)
	AddRMSNorm   = define[opdef.NormParams]("AddRMSNorm", normInputs, someOutputs)
)

var (
	bias          = dispatch.Argument{Name: "bias", Type: "T", Optional: true}
	productInputs = []dispatch.Argument{{Name: "input", Type: "T"}, {Name: "weight", Type: "T"}, bias, {Name: "other", Type: "T", Optional: true}}
	normInputs    = []dispatch.Argument{{Name: "input", Type: "T"}, {Name: "addend", Type: "T"}, {Name: "scale", Type: "T"}, bias}
	oneOutput     = []dispatch.Argument{{Name: "output", Type: "T"}}
	someOutputs   = []dispatch.Argument{{Name: "outputs", Type: "T", Variadic: true}}
)

// SameStrides reports whether two operands of one shape are laid out alike.
func SameStrides(a, b *dispatch.Operand) bool {
	for axis, dim := range a.Shape() {
		if dim > 1 && a.Strides()[axis] != b.Strides()[axis] {
			return false
		}
	}
	return true
}
