package gpu

import (
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/conv"
	"github.com/tenon/tenon/internal/kernels/movement"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// registerImages adds the ops whose images can grow.
func registerImages(platform string) {
	registerWithFP64(opdef.Resize, dispatch.Kernel[opdef.ResizeParams]{
		Name: platform + "/resize", Platform: platform, Priority: priority,
		Accepts: func(c *dispatch.Call, p *opdef.ResizeParams) error {
			if axes := movement.Resamplings(c, p); !conv.Resizable(&axes) {
				return conv.ErrTooLarge
			}
			return nil
		},
		Run: func(c *dispatch.Call, p *opdef.ResizeParams) error {
			axes := movement.Resamplings(c, p)
			return windowEngine(c).Resize(operand(c.Output(0)), operand(c.Input(0)), &axes)
		},
	}, tensor.FloatTypes)
	registerWithFP64(opdef.ConvTranspose2D, dispatch.Kernel[opdef.ConvTranspose2DParams]{
		Name: platform + "/phases", Platform: platform, Priority: priority,
		Accepts: func(c *dispatch.Call, _ *opdef.ConvTranspose2DParams) error { return indexable(c, false) },
		Run:     convTranspose2D,
	}, tensor.FloatTypes)
}

func convTranspose2D(c *dispatch.Call, p *opdef.ConvTranspose2DParams) error {
	if err := (movement.Engine{}).ConvTranspose2D(c, p, convolvePhases); err != nil {
		return err
	}
	filter := conv.Filter{Weights: operand(c.Input(1)), Bias: operand(c.Input(2)), Groups: p.Groups, Activation: gpu.ActivationNamed(p.Activation)}
	window := windowOf(c, &opdef.Conv2DParams{Strides: p.Strides, Pads: p.Pads, Dilations: p.Dilations})
	return windowEngine(c).RedoTransposedBorder(operand(c.Output(0)), operand(c.Input(0)), window, filter)
}

func convolvePhases(c *dispatch.Call, p *opdef.ConvTranspose2DParams, part movement.Convolution) error {
	dst, src := operand(part.Dst), operand(c.Input(0))
	filter := conv.Filter{Weights: operand(part.Weights), Bias: operand(part.Bias), Groups: p.Groups, Activation: gpu.ActivationNamed(p.Activation)}
	window := conv.Window{Taps: [2]int(filter.Weights.Shape[2:]), Strides: [2]int{1, 1}, Dilations: part.Dilations, Pads: part.Pads}
	if part.Weights.Len() == 0 {
		src = gpu.Operand{Region: driver.Region{Strides: dst.Strides}, Shape: []int{dst.Shape[0], 0, dst.Shape[2], dst.Shape[3]}, DType: dst.DType}
	}
	engine, info := windowEngine(c), queue(c).DeviceInfo()
	engine.TensorCores = gpu.HalfTypes.Has(dst.DType) && c.Stream().Device().Info().Platform == "cuda" && slices.Contains(info.Features, "sm_80")
	engine.Hopper = engine.TensorCores && slices.Contains(info.Features, gpu.HopperFeature) && conv.SuitsWgmma(info, dst, src, window, filter) == nil
	return engine.Convolve(dst, src, window, filter)
}
