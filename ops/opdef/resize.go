package opdef

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/dispatch"
)

// ResizeParams give the output's height and width, and the filter.
type ResizeParams struct {
	Size         []int  `attr:"size"`
	Mode         string `attr:"mode,optional"` // "nearest", "linear" or "cubic"
	AlignCorners bool   `attr:"align_corners,optional"`
	Antialias    bool   `attr:"antialias,optional"`
}

// Resize takes input (NCHW), whose images have at least one pixel.
var Resize = dispatch.Define(dispatch.Definition[ResizeParams]{
	Name: "Resize", Inputs: oneInput, Outputs: oneOutput, Types: floats, Defaults: ResizeParams{Mode: "linear"}, Check: checkResize,
})

func checkResize(c *dispatch.Check, p *ResizeParams) error {
	input := c.Input(0).Shape()
	if err := checkImages(input); err != nil {
		return err
	}
	switch {
	case len(p.Size) != 2 || slices.Min(p.Size) < 1 || slices.Max(p.Size) > maxExtent:
		return fmt.Errorf("size is %v, want a height and a width in [1, %d]", p.Size, maxExtent)
	case p.Mode != "nearest" && p.Mode != "linear" && p.Mode != "cubic":
		return fmt.Errorf(`mode is %q, want "nearest", "linear" or "cubic"`, p.Mode)
	case p.Mode == "nearest" && (p.AlignCorners || p.Antialias):
		return fmt.Errorf("mode is %q, which takes neither align_corners nor antialias", p.Mode)
	}
	c.AddOutput(input[0], input[1], p.Size[0], p.Size[1])
	return nil
}

// checkImages is for the ops whose output can be larger than their input.
func checkImages(input []int) error {
	if len(input) != 4 || slices.Min(input[2:]) < 1 || slices.Max(input[2:]) > maxExtent {
		return fmt.Errorf("input has shape %v, want [N, C, H, W] with H and W in [1, %d]", input, maxExtent)
	}
	return nil
}
