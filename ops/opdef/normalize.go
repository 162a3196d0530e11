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
	LayerNorm = norm("LayerNorm", scaledAndBiased)

	// RMSNorm takes input and scale.
	RMSNorm = norm("RMSNorm", of("T", "input", "scale"))
)

var scaledAndBiased = append(of("T", "input", "scale"), dispatch.Argument{Name: "bias", Type: "T", Optional: true})

func norm(name string, inputs []dispatch.Argument) *dispatch.Op[NormParams] {
	return dispatch.Define(dispatch.Definition[NormParams]{
		Name: name, Inputs: inputs, Outputs: oneOutput, Types: floats, Check: checkNorm,
	})
}

func checkNorm(c *dispatch.Check, p *NormParams) error {
	shape, scale := c.Input(0).Shape(), c.Input(1).Shape()
	if len(scale) == 0 || len(scale) > len(shape) || !slices.Equal(scale, shape[len(shape)-len(scale):]) {
		return fmt.Errorf("scale has shape %v, want one or more trailing axes of the input's shape %v", scale, shape)
	}
	return finishNorm(c, p.Epsilon)
}

// finishNorm is the end of the shape rule of every norm.
func finishNorm(c *dispatch.Check, epsilon float64) error {
	switch scale := c.Input(1).Shape(); {
	case c.NumInputs() > 2 && c.Input(2) != nil && !slices.Equal(c.Input(2).Shape(), scale):
		return fmt.Errorf("bias has shape %v, want that of scale, %v", c.Input(2).Shape(), scale)
	case epsilon < 0 || math.IsNaN(epsilon):
		return fmt.Errorf("epsilon is %v, want 0 or more", epsilon)
	}
	c.AddOutput(c.Input(0).Shape()...)
	return nil
}

// GroupNormParams give the number of groups that the channels form, and what is added under the square root.
type GroupNormParams struct {
	Groups  int     `attr:"groups"`
	Epsilon float64 `attr:"epsilon"`
}

// GroupNorm takes input, scale and an optional bias.
var GroupNorm = dispatch.Define(dispatch.Definition[GroupNormParams]{
	Name: "GroupNorm", Inputs: scaledAndBiased, Outputs: oneOutput, Types: floats,
	Check: func(c *dispatch.Check, p *GroupNormParams) error {
		switch shape := c.Input(0).Shape(); {
		case len(shape) < 2:
			return fmt.Errorf("input has shape %v, want [N, C, ...]", shape)
		case p.Groups < 1 || shape[1]%p.Groups != 0:
			return fmt.Errorf("groups is %d, want a divisor of the %d channels", p.Groups, shape[1])
		case !isVector(c.Input(1), shape[1]):
			return fmt.Errorf("scale has shape %v, want [%d] as the input's channels", c.Input(1).Shape(), shape[1])
		}
		return finishNorm(c, p.Epsilon)
	},
})
