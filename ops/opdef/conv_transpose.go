package opdef

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/dispatch"
)

// ConvTranspose2DParams are those of the [Conv2D] that is transposed, so Pads crop the output.
// OutputPadding adds rows at its bottom and columns at its right.
type ConvTranspose2DParams struct {
	Strides       []int  `attr:"strides,optional"`
	Pads          []int  `attr:"pads,optional"`
	Dilations     []int  `attr:"dilations,optional"`
	Groups        int    `attr:"groups,optional"`
	Activation    string `attr:"activation,optional"`
	OutputPadding []int  `attr:"output_padding,optional"`
}

// ConvTranspose2D takes input (NCHW), weight (IOHW) and an optional bias. The input can have no channels while the output has some.
var ConvTranspose2D = dispatch.Define(dispatch.Definition[ConvTranspose2DParams]{
	Name: "ConvTranspose2D", Inputs: weightedInputs("T"), Outputs: oneOutput, Types: floats,
	Defaults: ConvTranspose2DParams{Strides: unitPair, Pads: noPads, Dilations: unitPair, Groups: 1, Activation: "none", OutputPadding: noPads[:2:2]},
	Check:    checkConvTranspose2D,
})

func checkConvTranspose2D(c *dispatch.Check, p *ConvTranspose2DParams) error {
	input, weight := c.Input(0).Shape(), c.Input(1).Shape()
	if err := checkImages(input); err != nil {
		return err
	}
	switch {
	case len(weight) != 4 || weight[0] != input[1]:
		return fmt.Errorf("weight has shape %v, want [C, O/groups, KH, KW] with the input's %d channels as C", weight, input[1])
	case p.Groups < 1 || input[1]%p.Groups != 0 || weight[1] > math.MaxInt/p.Groups:
		return fmt.Errorf("groups is %d, want a divisor of the %d input channels", p.Groups, input[1])
	case len(p.OutputPadding) != 2:
		return fmt.Errorf("output_padding is %v, want 2 values", p.OutputPadding)
	}
	if err := checkFilter(weight[2:], p.Strides, p.Pads, p.Dilations); err != nil {
		return err
	}
	var size [2]int
	for i, extra := range p.OutputPadding {
		if extra < 0 || extra >= max(p.Strides[i], p.Dilations[i]) {
			return fmt.Errorf("output_padding is %v, want each 0 or more, and less than its stride or its dilation", p.OutputPadding)
		}
		whole := int64(input[2+i]-1)*int64(p.Strides[i]) + int64(weight[2+i]-1)*int64(p.Dilations[i]) + int64(1+extra)
		cropped := whole - int64(p.Pads[i]+p.Pads[i+2])
		if cropped < 1 || whole > maxExtent {
			return fmt.Errorf("the output spans %d on axis %d, and %d once pads %v crop it, want both in [1, %d]", whole, 2+i, cropped, p.Pads, maxExtent)
		}
		size[i] = int(cropped)
	}
	outputs := weight[1] * p.Groups
	if bias := c.Input(2); bias != nil && !isVector(bias, outputs) {
		return fmt.Errorf("bias has shape %v, want [%d]: weight's second axis times the groups", bias.Shape(), outputs)
	}
	c.AddOutput(input[0], outputs, size[0], size[1])
	return checkEpilogue(c, outputs, p.Activation)
}
