package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/conv"
	"github.com/tenon/tenon/internal/kernels/movement"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	for _, tier := range isa.Built() {
		dispatch.Register(opdef.Resize, withScratch(tier, convKernels{tier: tier}.resize))
		dispatch.Register(opdef.ConvTranspose2D, withScratch(tier, convKernels{tier: tier}.convTranspose2D))
	}
}

func (s convKernels) resize(c *dispatch.Call, p *opdef.ResizeParams) error {
	conv.Resize(s.tier, c.Input(0).DType(), imagesOf(c.Output(0)), imagesOf(c.Input(0)), movement.Resamplings(c, p))
	return nil
}

func (s convKernels) convTranspose2D(c *dispatch.Call, p *opdef.ConvTranspose2DParams) error {
	layer := opdef.Conv2DParams{Strides: p.Strides, Pads: p.Pads, Dilations: p.Dilations, Groups: p.Groups, Activation: p.Activation}
	if problem, filters := s.convolution(c, &layer); problem.ConvolveTransposed(&filters) {
		return nil
	}
	return movement.Engine{Tier: s.tier}.ConvTranspose2D(c, p, s.convolvePhases)
}

func (s convKernels) convolvePhases(c *dispatch.Call, p *opdef.ConvTranspose2DParams, part movement.Convolution) error {
	filters := conv.Filters{Weights: imagesOf(part.Weights), Groups: p.Groups, Activation: activationNamed(p.Activation)}
	if part.Bias != nil {
		filters.Bias, filters.BiasStride = part.Bias.Pointer(), part.Bias.Strides()[0]
	}
	problem := conv.Problem{
		Tier: s.tier, DType: part.Dst.DType(), Dst: imagesOf(part.Dst), Src: imagesOf(c.Input(0)),
		Kernel: [2]int(filters.Weights.Shape[2:]), Strides: [2]int{1, 1}, Dilations: part.Dilations, Pads: part.Pads,
	}
	if filters.Weights.Shape[1] == 0 {
		problem.Src.Shape = [4]int{problem.Dst.Shape[0], 0, problem.Dst.Shape[2], problem.Dst.Shape[3]}
		problem.Kernel, problem.Pads, filters.Weights.Shape[2], filters.Weights.Shape[3] = [2]int{1, 1}, [2]int{}, 1, 1
	}
	problem.Convolve(&filters)
	return nil
}
