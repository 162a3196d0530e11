package gpu

import (
	"errors"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/conv"
	"github.com/tenon/tenon/internal/gpu/reduce"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// registerWindows adds the ops that slide a window over images.
func registerWindows(platform string) {
	registerConvolution(platform, opdef.Conv2D, func(p *opdef.Conv2DParams) *opdef.Conv2DParams { return p })
	registerConvolution(platform, fused.Conv2D, func(p *fused.Conv2DParams) *opdef.Conv2DParams { return &p.Conv2DParams }, "other")
	registerWindow(platform, opdef.MaxPool2D, pool(conv.Max, reduce.Max), poolsInPlace)
	registerWindow(platform, opdef.AvgPool2D, pool(conv.Mean, reduce.Mean), poolsInPlace)
}

func registerConvolution[P any](platform string, op *dispatch.Op[P], params func(*P) *opdef.Conv2DParams, overwrites ...string) {
	run := func(tensorCores bool) func(*dispatch.Call, *P) error {
		return func(c *dispatch.Call, p *P) error { return convolve(c, params(p), tensorCores) }
	}
	registerWindow(platform, op, run(false), convolvesInPlace, overwrites...)
	if platform == "cuda" {
		registerStridedAndDense(op, dispatch.Kernel[P]{
			Name: "cuda/window-mma", Platform: platform, Priority: priority + 10, Features: []string{"sm_80"},
			Types: dispatch.Types{"T": tensor.SetOf(tensor.F16, tensor.BF16)}, Accepts: convolvesInPlace[P], Run: run(true), InPlace: overwrites,
		})
	}
}

func registerWindow[P any](platform string, op *dispatch.Op[P], run, inPlace func(*dispatch.Call, *P) error, overwrites ...string) {
	k := dispatch.Kernel[P]{
		Name: platform + "/window", Platform: platform, Priority: priority,
		Types: dispatch.Types{"T": tensor.SetOf(tensor.F16, tensor.BF16, tensor.F32)}, Accepts: inPlace, Run: run, InPlace: overwrites,
	}
	registerStridedAndDense(op, k)
	k.Name, k.Types, k.Features = k.Name+"-fp64", dispatch.Types{"T": tensor.SetOf(tensor.F64)}, []string{"fp64"}
	registerStridedAndDense(op, k)
}

// registerStridedAndDense registers k, and a second kernel for dense operands that takes the views which k declines. The
// dispatcher then makes the copies, so it counts them, and Strict can refuse them.
func registerStridedAndDense[P any](op *dispatch.Op[P], k dispatch.Kernel[P]) {
	k.Strided = true
	registerKernel(op, k)
	k.Name, k.Priority, k.Strided = k.Name+"-dense", k.Priority-1, false
	k.Accepts = func(c *dispatch.Call, _ *P) error { return indexable(c, false) }
	registerKernel(op, k)
}

var (
	errGappedRows    = errors.New("the rows of an image are not dense")
	errGappedWeights = errors.New("the weights are not dense")
)

func convolvesInPlace[P any](c *dispatch.Call, _ *P) error {
	if !c.Input(1).Dense() {
		return errGappedWeights
	}
	return slidesInPlace(c)
}

func poolsInPlace(c *dispatch.Call, p *opdef.Pool2DParams) error {
	if poolsWholeImages(c, p) {
		return nil
	}
	return slidesInPlace(c)
}

func slidesInPlace(c *dispatch.Call) error {
	for _, o := range [...]*dispatch.Operand{c.Input(0), c.Output(0)} {
		if o.Strides()[3] != 1 && o.Shape()[3] != 1 && o.Len() > 0 {
			return errGappedRows
		}
	}
	return indexable(c, true)
}

// indexable judges the operands as they are if strided is set, and otherwise their dense copies.
func indexable(c *dispatch.Call, strided bool) error {
	dst, src, weights := gpu.Operand{Shape: c.Output(0).Shape()}, gpu.Operand{Shape: c.Input(0).Shape()}, 0
	if strided {
		dst.Strides, src.Strides = c.Output(0).Strides(), c.Input(0).Strides()
	}
	if c.NumInputs() > 1 {
		weights = c.Input(1).Len()
	}
	if !conv.Indexable(dst, src, weights) {
		return conv.ErrTooLarge
	}
	return nil
}

func convolve(c *dispatch.Call, p *opdef.Conv2DParams, tensorCores bool) (err error) {
	filter := conv.Filter{Weights: operand(c.Input(1)), Bias: operand(c.Input(2)), Groups: p.Groups, Activation: gpu.ActivationNamed(p.Activation)}
	if filter.Residual, filter.ResidualShift, err = otherOf(c); err != nil {
		return err
	}
	window := conv.Window{
		Taps: [2]int(filter.Weights.Shape[2:]), Strides: [2]int(p.Strides), Dilations: [2]int(p.Dilations), Pads: [2]int(p.Pads),
	}
	engine := windowEngine(c)
	engine.TensorCores = tensorCores
	return engine.Convolve(operand(c.Output(0)), operand(c.Input(0)), window, filter)
}

func poolsWholeImages(c *dispatch.Call, p *opdef.Pool2DParams) bool {
	return slices.Equal(p.Kernel, c.Input(0).Shape()[2:]) && slices.Max(p.Pads) == 0
}

// pool runs a window that is the whole image as a reduction, which shares it among many work-items.
func pool(kind conv.Pool, whole reduce.Op) func(*dispatch.Call, *opdef.Pool2DParams) error {
	return func(c *dispatch.Call, p *opdef.Pool2DParams) error {
		src, dst := c.Input(0), c.Output(0)
		if poolsWholeImages(c, p) {
			return reducer(c).Fold(whole, operand(dst), operand(src), &[tensor.MaxRank]bool{2: true, 3: true})
		}
		window := conv.Window{Taps: [2]int(p.Kernel), Strides: [2]int(p.Strides), Dilations: [2]int{1, 1}, Pads: [2]int(p.Pads)}
		return windowEngine(c).Pool(kind, operand(dst), operand(src), window)
	}
}

func windowEngine(c *dispatch.Call) conv.Engine {
	return conv.Engine{Queue: queue(c), DType: c.Output(0).DType(), Scratch: arena(c)}
}
