package opdef

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// RandomParams give the output's shape and its dtype, which is also the type variable named to.
type RandomParams struct {
	Shape []int        `attr:"shape"`
	To    tensor.DType `attr:"to"`
}

// These take key.
var (
	Uniform = random("Uniform")
	Normal  = random("Normal")
)

var keyType = tensor.SetOf(tensor.U64)

func random(name string) *dispatch.Op[RandomParams] {
	return dispatch.Define(dispatch.Definition[RandomParams]{
		Name: name, Inputs: of("Key", "key"), Outputs: of("to", "output"),
		Types: dispatch.Types{"Key": keyType, "to": tensor.FloatTypes},
		Check: func(c *dispatch.Check, p *RandomParams) error {
			c.AddOutput(p.Shape...)
			return checkKey(c.Input(0))
		},
	})
}

func checkKey(key *dispatch.Operand) error {
	if key.Rank() != 1 || key.Len() != 2 {
		return fmt.Errorf("key has shape %v, want [2]", key.Shape())
	}
	return nil
}

// CategoricalParams is empty.
type CategoricalParams struct{}

// Categorical takes logits [..., N] and key, and gives int64. N is at least 1.
var Categorical = dispatch.Define(dispatch.Definition[CategoricalParams]{
	Name:    "Categorical",
	Inputs:  append(of("T", "logits"), of("Key", "key")...),
	Outputs: of("Int64", "output"),
	Types:   dispatch.Types{"T": tensor.FloatTypes, "Key": keyType, "Int64": int64Type},
	Check:   checkCategorical,
	Guard: dispatch.Guard[CategoricalParams]{
		Input: "logits", Check: guardLogits, Fault: "a row of logits holds NaN or +Inf, or only -Inf",
	},
})

func checkCategorical(c *dispatch.Check, _ *CategoricalParams) error {
	shape := c.Input(0).Shape()
	if len(shape) == 0 || shape[len(shape)-1] == 0 {
		return fmt.Errorf("logits has shape %v, want a last axis with something to draw", shape)
	}
	c.AddOutput(shape[:len(shape)-1]...)
	return checkKey(c.Input(1))
}

func guardLogits(_ *dispatch.Call, logits *dispatch.Operand, _ *CategoricalParams) error {
	shape, strides, last := logits.Shape(), logits.Strides(), logits.Rank()-1
	for row := range logits.Len() / shape[last] {
		start, greatest := 0, math.Inf(-1)
		for axis, rest := last-1, row; axis >= 0; axis-- {
			start, rest = start+rest%shape[axis]*strides[axis], rest/shape[axis]
		}
		for i := range shape[last] {
			greatest = max(greatest, floatAt(logits, start+i*strides[last]))
		}
		if math.IsNaN(greatest) || math.IsInf(greatest, 0) {
			return fmt.Errorf("the greatest value in row %d of logits is %v, want a finite one", row, greatest)
		}
	}
	return nil
}

// floatAt reads a host operand at an offset from its element at index 0.
func floatAt(o *dispatch.Operand, offset int) float64 {
	switch at := unsafe.Add(o.Pointer(), offset*o.DType().Size()); o.DType() {
	case tensor.F16:
		return float64((*tensor.Float16)(at).Float32())
	case tensor.BF16:
		return float64((*tensor.BFloat16)(at).Float32())
	case tensor.F32:
		return float64(*(*float32)(at))
	default:
		return *(*float64)(at)
	}
}
