package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/conv"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	for _, tier := range isa.Built() {
		s := convKernels(tier)
		dispatch.Register(opdef.Conv2D, withScratch(tier, s.conv2D))
		dispatch.Register(fused.Conv2D, s.fusedConv2D())
		dispatch.Register(opdef.MaxPool2D, withScratch(tier, s.maxPool2D))
		dispatch.Register(opdef.AvgPool2D, withScratch(tier, s.avgPool2D))
	}
}

// convKernels holds the kernels of one tier that slide a window over images.
type convKernels isa.Tier

func imagesOf(o *dispatch.Operand) conv.Array {
	return conv.Array{Data: o.Pointer(), Shape: [4]int(o.Shape()), Strides: [4]int(o.Strides())}
}

func (s convKernels) problem(c *dispatch.Call, window, strides, pads []int) conv.Problem {
	return conv.Problem{
		Tier: isa.Tier(s), DType: c.Input(0).DType(), Dst: imagesOf(c.Output(0)), Src: imagesOf(c.Input(0)),
		Kernel: [2]int(window), Strides: [2]int(strides), Dilations: [2]int{1, 1}, Pads: [2]int(pads),
	}
}

func (s convKernels) convolution(c *dispatch.Call, p *opdef.Conv2DParams) (conv.Problem, conv.Filters) {
	filters := conv.Filters{Weights: imagesOf(c.Input(1)), Groups: p.Groups, Activation: activationNamed(p.Activation)}
	if bias := c.Input(2); bias != nil {
		filters.Bias, filters.BiasStride = bias.Pointer(), bias.Strides()[0]
	}
	if c.NumInputs() > fused.Other && c.Input(fused.Other) != nil {
		filters.Residual = c.Input(fused.Other).Pointer()
	}
	problem := s.problem(c, filters.Weights.Shape[2:], p.Strides, p.Pads)
	problem.Dilations = [2]int(p.Dilations)
	return problem, filters
}

func (s convKernels) conv2D(c *dispatch.Call, p *opdef.Conv2DParams) error {
	problem, filters := s.convolution(c, p)
	problem.Convolve(&filters)
	return nil
}

func (s convKernels) fusedConv2D() dispatch.Kernel[fused.Conv2DParams] {
	k := withScratch(isa.Tier(s), func(c *dispatch.Call, p *fused.Conv2DParams) error { return s.conv2D(c, &p.Conv2DParams) })
	k.Strided = false
	k.Prepare = func(c *dispatch.Call, p *fused.Conv2DParams) (_ func(*dispatch.Call) error, err error) {
		defer hostmem.Catch(&err)
		var packed *conv.Packed
		if problem, filters := s.convolution(c, &p.Conv2DParams); p.Packs {
			packed = problem.Pack(&filters)
		}
		return func(c *dispatch.Call) (err error) {
			defer hostmem.Catch(&err)
			problem, filters := s.convolution(c, &p.Conv2DParams)
			filters.Packed = packed
			problem.Convolve(&filters)
			return nil
		}, nil
	}
	return k
}

func (s convKernels) maxPool2D(c *dispatch.Call, p *opdef.Pool2DParams) error {
	problem := s.problem(c, p.Kernel, p.Strides, p.Pads)
	problem.MaxPool()
	return nil
}

func (s convKernels) avgPool2D(c *dispatch.Call, p *opdef.Pool2DParams) error {
	problem := s.problem(c, p.Kernel, p.Strides, p.Pads)
	problem.AvgPool()
	return nil
}
