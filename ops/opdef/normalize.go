package opdef

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// SoftmaxParams name the axis along which the values are normalised.
type SoftmaxParams struct {
	Axis int `attr:"axis"`
}

// These take input.
var (
	Softmax    = oneToOne("Softmax", tensor.FloatTypes, checkSoftmax)
	LogSoftmax = oneToOne("LogSoftmax", tensor.FloatTypes, checkSoftmax)
)

func checkSoftmax(c *dispatch.Check, p *SoftmaxParams) error { return alongAxis(c, &p.Axis) }

// NormParams hold what is added under the square root. The axes to normalise are the input's last, as many as scale has.
type NormParams struct {
	Epsilon float64 `attr:"epsilon"`
}

var (
	// LayerNorm takes input, scale and an optional bias.
	LayerNorm = norm("LayerNorm", append(of("T", "input", "scale"), dispatch.Argument{Name: "bias", Type: "T", Optional: true}))

	// RMSNorm takes input and scale.
	RMSNorm = norm("RMSNorm", of("T", "input", "scale"))
)

func norm(name string, inputs []dispatch.Argument) *dispatch.Op[NormParams] {
	return dispatch.Define(dispatch.Definition[NormParams]{
		Name: name, Inputs: inputs, Outputs: oneOutput, Types: floats, Check: checkNorm,
	})
}

func checkNorm(c *dispatch.Check, p *NormParams) error {
	shape, scale := c.Input(0).Shape(), c.Input(1).Shape()
	switch {
	case len(scale) == 0 || len(scale) > len(shape) || !slices.Equal(scale, shape[len(shape)-len(scale):]):
		return fmt.Errorf("scale has shape %v, want one or more trailing axes of the input's shape %v", scale, shape)
	case c.NumInputs() > 2 && c.Input(2) != nil && !slices.Equal(c.Input(2).Shape(), scale):
		return fmt.Errorf("bias has shape %v, want that of scale, %v", c.Input(2).Shape(), scale)
	case p.Epsilon < 0 || math.IsNaN(p.Epsilon):
		return fmt.Errorf("epsilon is %v, want 0 or more", p.Epsilon)
	}
	c.AddOutput(shape...)
	return nil
}
