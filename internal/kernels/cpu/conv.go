package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/conv"
	"github.com/tenon/tenon/internal/kernels/fused"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	for _, tier := range isa.Built() {
		s := convKernels{tier: tier}
		dispatch.Register(opdef.Conv2D, withScratch(tier, s.conv2D))
		dispatch.Register(fused.Conv2D, s.packing(withScratch(tier, s.fusedConv2D)))
		dispatch.Register(opdef.MaxPool2D, withScratch(tier, s.maxPool2D))
		dispatch.Register(opdef.AvgPool2D, withScratch(tier, s.avgPool2D))
	}
}

// convKernels holds the kernels of one tier that slide a window over images.
type convKernels struct {
	tier isa.Tier
	unit *matrix.Kernels // or nil
}

func imagesOf(o *dispatch.Operand) conv.Array {
	return conv.Array{Data: o.Pointer(), Shape: [4]int(o.Shape()), Strides: [4]int(o.Strides())}
}

func (s convKernels) problem(c *dispatch.Call, window, strides, pads []int) conv.Problem {
	return conv.Problem{
		Tier: s.tier, Unit: s.unit, DType: c.Input(0).DType(), Dst: imagesOf(c.Output(0)), Src: imagesOf(c.Input(0)),
		Kernel: [2]int(window), Strides: [2]int(strides), Dilations: [2]int{1, 1}, Pads: [2]int(pads),
	}
}

func (s convKernels) convolution(c *dispatch.Call, p *opdef.Conv2DParams) (conv.Problem, conv.Filters) {
	filters := conv.Filters{Weights: imagesOf(c.Input(1)), Groups: p.Groups, Activation: activationNamed(p.Activation)}
	if bias := c.Input(2); bias != nil {
		filters.Bias, filters.BiasStride = bias.Pointer(), bias.Strides()[0]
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

func (s convKernels) fusedConv2D(c *dispatch.Call, p *fused.Conv2DParams) error {
	s.convolveAndAdd(c, &p.Conv2DParams, nil)
	return nil
}

// convolveAndAdd adds the other input in a pass of its own if its strides are not the output's.
func (s convKernels) convolveAndAdd(c *dispatch.Call, p *opdef.Conv2DParams, packed *conv.Packed) {
	problem, filters := s.convolution(c, p)
	filters.Packed = packed
	other, y, activation := c.Input(fused.Other), c.Output(0), filters.Activation
	apart := other != nil && !fused.SameStrides(other, y)
	if apart {
		filters.Activation = nil
	} else if other != nil {
		filters.Residual = other.Pointer()
	}
	if problem.Convolve(&filters); apart {
		if mapViews(s.tier, &simd.Add[y.DType()], []*dispatch.Operand{y, y, other}); activation != nil {
			mapViews(s.tier, &activation[y.DType()], []*dispatch.Operand{y, y})
		}
	}
}

// packing lets k pack constant weights when it is prepared, and tells plans which layout it prefers.
func (s convKernels) packing(k dispatch.Kernel[fused.Conv2DParams]) dispatch.Kernel[fused.Conv2DParams] {
	s.preferChannelsLast(k.Name)
	k.Prepare = func(c *dispatch.Call, p *fused.Conv2DParams) (_ func(*dispatch.Call) error, err error) {
		defer hostmem.Catch(&err)
		var packed *conv.Packed
		if problem, filters := s.convolution(c, &p.Conv2DParams); p.Packs {
			packed = problem.Pack(&filters)
		}
		return func(c *dispatch.Call) (err error) {
			defer hostmem.Catch(&err)
			s.convolveAndAdd(c, &p.Conv2DParams, packed)
			return nil
		}, nil
	}
	return k
}

func (s convKernels) preferChannelsLast(kernel string) {
	fused.PreferChannelsLast(kernel, fused.ChannelsLast{Gain: func(w fused.Window) float64 {
		return conv.ChannelsLastGain(s.tier, w.DType, w.Input, w.Weight, w.Output)
	}})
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
