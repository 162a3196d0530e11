package gpu

import (
	"errors"
	"slices"

	"github.com/tenon/tenon/device/driver"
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
	preferChannelsLast(platform+"/window", conv.Engine{})
	if platform == "cuda" {
		preferChannelsLast("cuda/window-mma", conv.Engine{TensorCores: true})
		preferChannelsLast("cuda/window-wgmma", conv.Engine{TensorCores: true, Hopper: true})
	}
}

func preferChannelsLast(kernel string, engine conv.Engine) {
	fused.PreferChannelsLast(kernel, fused.ChannelsLast{Weights: engine.Hopper, Gain: func(w fused.Window) float64 {
		e := engine
		e.DType = w.DType
		return e.ChannelsLastGain(w.Input, w.Weight, w.Output)
	}})
}

func registerConvolution[P any](platform string, op *dispatch.Op[P], params func(*P) *opdef.Conv2DParams, overwrites ...string) {
	run := func(tensorCores, hopper bool) func(*dispatch.Call, *P) error {
		return func(c *dispatch.Call, p *P) error { return convolve(c, params(p), tensorCores, hopper) }
	}
	registerWindow(platform, op, run(false, false), convolvesInPlace, overwrites...)
	if platform != "cuda" {
		return
	}
	k := dispatch.Kernel[P]{
		Name: "cuda/window-mma", Platform: platform, Priority: priority + 10, Features: []string{"sm_80"},
		Types: dispatch.Types{"T": gpu.HalfTypes}, Accepts: convolvesInPlace[P], Run: run(true, false), InPlace: overwrites,
	}
	registerStridedAndDense(op, k)
	k.Name, k.Priority, k.Features, k.Strided, k.Run = "cuda/window-wgmma", priority+20, []string{gpu.HopperFeature}, true, run(true, true)
	k.Accepts = func(c *dispatch.Call, p *P) error {
		if err := convolvesInPlace(c, p); err != nil {
			return err
		}
		filter := conv.Filter{Weights: layoutOf(c.Input(1)), Groups: params(p).Groups}
		return conv.SuitsWgmma(queue(c).DeviceInfo(), layoutOf(c.Output(0)), layoutOf(c.Input(0)), windowOf(c, params(p)), filter)
	}
	registerKernel(op, k)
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
	errGappedRows    = errors.New("neither the rows nor the channels of an image are dense")
	errGappedWeights = errors.New("the weights are not dense, with their channels second or last")
)

func convolvesInPlace[P any](c *dispatch.Call, _ *P) error {
	if weights := layoutOf(c.Input(1)); !c.Input(1).Dense() && !conv.IsDenseChannelsLast(&weights) {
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
		if images := layoutOf(o); !conv.HasDenseRows(&images) && !conv.HasChannelsLast(&images) {
			return errGappedRows
		}
	}
	return indexable(c, true)
}

// layoutOf is [operand] for one that has no memory yet.
func layoutOf(o *dispatch.Operand) gpu.Operand {
	return gpu.Operand{Region: driver.Region{Strides: o.Strides()}, Shape: o.Shape()}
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

func windowOf(c *dispatch.Call, p *opdef.Conv2DParams) conv.Window {
	return conv.Window{Taps: [2]int(c.Input(1).Shape()[2:]), Strides: [2]int(p.Strides), Dilations: [2]int(p.Dilations), Pads: [2]int(p.Pads)}
}

func convolve(c *dispatch.Call, p *opdef.Conv2DParams, tensorCores, hopper bool) (err error) {
	filter := conv.Filter{Weights: operand(c.Input(1)), Bias: operand(c.Input(2)), Groups: p.Groups, Activation: gpu.ActivationNamed(p.Activation)}
	if filter.Residual, filter.ResidualShift, err = otherOf(c); err != nil {
		return err
	}
	engine := windowEngine(c)
	engine.TensorCores, engine.Hopper = tensorCores, hopper
	return engine.Convolve(operand(c.Output(0)), operand(c.Input(0)), windowOf(c, p), filter)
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
