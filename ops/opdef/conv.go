package opdef

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/dispatch"
)

// Conv2DParams place the filter. The pairs are height and width; Pads is top, left, bottom and right.
type Conv2DParams struct {
	Strides    []int  `attr:"strides,optional"`
	Pads       []int  `attr:"pads,optional"`
	Dilations  []int  `attr:"dilations,optional"`
	Groups     int    `attr:"groups,optional"`
	Activation string `attr:"activation,optional"` // as in LinearParams
}

var (
	unitPair = []int{1, 1}
	noPads   = []int{0, 0, 0, 0}
)

// Conv2D takes input (NCHW), weight (OIHW) and an optional bias. The input can be empty while the output is not.
var Conv2D = dispatch.Define(dispatch.Definition[Conv2DParams]{
	Name: "Conv2D", Inputs: weightedInputs("T"), Outputs: oneOutput, Types: floats,
	Defaults: Conv2DParams{Strides: unitPair, Pads: noPads, Dilations: unitPair, Groups: 1, Activation: "none"},
	Check:    checkConv2D,
})

func checkConv2D(c *dispatch.Check, p *Conv2DParams) error {
	input, weight := c.Input(0).Shape(), c.Input(1).Shape()
	switch {
	case len(input) != 4 || len(weight) != 4:
		return fmt.Errorf("input has shape %v and weight %v, want [N, C, H, W] and [O, C/groups, KH, KW]", input, weight)
	case p.Groups < 1 || input[1]%p.Groups != 0 || weight[0]%p.Groups != 0:
		return fmt.Errorf("groups is %d, want a divisor of both the %d input channels and the %d output channels", p.Groups, input[1], weight[0])
	case weight[1] != input[1]/p.Groups:
		return fmt.Errorf("weight has shape %v, want %d on axis 1: the input's %d channels over %d groups", weight, input[1]/p.Groups, input[1], p.Groups)
	}
	height, width, err := slide(input[2:], weight[2:], p.Strides, p.Pads, p.Dilations)
	if err != nil {
		return err
	}
	c.AddOutput(input[0], weight[0], height, width)
	return checkEpilogue(c, weight[0], p.Activation)
}

// Pool2DParams place the window, as Conv2DParams do. Every window covers some of the input.
type Pool2DParams struct {
	Kernel  []int `attr:"kernel"`
	Strides []int `attr:"strides,optional"`
	Pads    []int `attr:"pads,optional"`
}

// These take input (NCHW).
var (
	MaxPool2D = pool("MaxPool2D")
	AvgPool2D = pool("AvgPool2D")
)

func pool(name string) *dispatch.Op[Pool2DParams] {
	return dispatch.Define(dispatch.Definition[Pool2DParams]{
		Name: name, Inputs: oneInput, Outputs: oneOutput, Types: floats,
		Defaults: Pool2DParams{Strides: unitPair, Pads: noPads},
		Check:    checkPool,
	})
}

func checkPool(c *dispatch.Check, p *Pool2DParams) error {
	input := c.Input(0).Shape()
	if len(input) != 4 || input[2] == 0 || input[3] == 0 {
		return fmt.Errorf("input has shape %v, want [N, C, H, W] with H and W at least 1", input)
	}
	height, width, err := slide(input[2:], p.Kernel, p.Strides, p.Pads, unitPair)
	if err != nil {
		return err
	}
	for i, pad := range p.Pads {
		if pad >= p.Kernel[i%2] {
			return fmt.Errorf("pads is %v, want each smaller than the kernel %v", p.Pads, p.Kernel)
		}
	}
	c.AddOutput(input[0], input[1], height, width)
	return nil
}

// maxExtent bounds a window's attributes, so that kernels can hold each in an int32.
const maxExtent = math.MaxInt32 / 4

func checkFilter(kernel, strides, pads, dilations []int) error {
	for _, list := range [...]struct {
		name          string
		values        []int
		length, least int
	}{{"the kernel", kernel, 2, 1}, {"strides", strides, 2, 1}, {"pads", pads, 4, 0}, {"dilations", dilations, 2, 1}} {
		if len(list.values) != list.length || slices.Min(list.values) < list.least || slices.Max(list.values) > maxExtent {
			return fmt.Errorf("%s is %v, want %d values in [%d, %d]", list.name, list.values, list.length, list.least, maxExtent)
		}
	}
	return nil
}

// slide returns the number of places that a window takes in an image.
func slide(image, kernel, strides, pads, dilations []int) (height, width int, err error) {
	if err := checkFilter(kernel, strides, pads, dilations); err != nil {
		return 0, 0, err
	}
	var places [2]int
	for i := range places {
		padded := int64(image[i]) + int64(pads[i]+pads[i+2])
		reach := int64(kernel[i]-1)*int64(dilations[i]) + 1
		if reach > padded {
			return 0, 0, fmt.Errorf("the kernel spans %d on axis %d, want at most the %d of the padded input", reach, 2+i, padded)
		}
		places[i] = int((padded-reach)/int64(strides[i]) + 1)
	}
	return places[0], places[1], nil
}
