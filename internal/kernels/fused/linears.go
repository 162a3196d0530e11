package fused

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
)

// MaxLayers is the most layers in one call of [Linears].
const MaxLayers = 3

// These are the indices of the inputs of [Linears]. Layer i has its weight at FirstLayer + 2i, and then its bias.
const (
	LinearsInput = iota
	LinearsScale
	LinearsOther
	FirstLayer
	LinearsInputs = FirstLayer + 2*MaxLayers
)

// LinearsParams are those of [Linears].
type LinearsParams struct {
	Layers      int
	Activations [MaxLayers]string
	Combine     numeric.Combine // of the first layer with the other input, which has the strides of its output
	Epsilon     float64

	Gated    bool // there are two layers and one output: the first times the second, which has no activation
	Int8     bool // the precision of every layer
	Constant bool // no step writes the weights
}

// Linears is several Linears on one input of few rows, each with an output. Their weights may have any dtypes.
// With a scale, they take the input's RMSNorm, which is not rounded.
var Linears = define[LinearsParams]("Linears", []dispatch.Argument{
	{Name: "input", Type: "T"}, optional("scale"), optional("other"),
	optional("weight0"), optional("bias0"), optional("weight1"), optional("bias1"), optional("weight2"), optional("bias2"),
}, someOutputs)

func optional(name string) dispatch.Argument {
	return dispatch.Argument{Name: name, Type: "T", Optional: true}
}
