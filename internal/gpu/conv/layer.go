package conv

import "github.com/tenon/tenon/internal/gpu"

// These mirror the structs in kernels/layer.h.
type (
	images struct {
		offset                      int64
		image, channel, row, column int32
	}
	windowAxis struct {
		places, taps                gpu.Divisor
		size, stride, dilation, pad uint32
	}
	layer struct {
		in, out                   images
		weights, bias, biasStride int64
		residual                  int64
		y, x                      windowAxis
		channels, groupOutputs    gpu.Divisor
		groupInputs, imageCount   uint32
		activation                gpu.Activation
		firstGroup                uint32
	}
)

func imagesOf(a *gpu.Operand) images {
	return images{offset: int64(a.Offset), image: int32(a.Strides[0]), channel: int32(a.Strides[1]), row: int32(a.Strides[2]), column: int32(a.Strides[3])}
}

// newLayer fills in the fields that pooling and convolution have in common.
func newLayer(dst, src *gpu.Operand, w *Window) layer {
	along := func(axis int) windowAxis {
		return windowAxis{
			places: gpu.NewDivisor(dst.Shape[2+axis]), taps: gpu.NewDivisor(w.Taps[axis]), size: uint32(src.Shape[2+axis]),
			stride: uint32(w.Strides[axis]), dilation: uint32(w.Dilations[axis]), pad: uint32(w.Pads[axis]),
		}
	}
	return layer{
		in: imagesOf(src), out: imagesOf(dst), y: along(0), x: along(1),
		channels: gpu.NewDivisor(dst.Shape[1]), imageCount: uint32(dst.Shape[0]),
	}
}

func (c *convolution) layer() layer {
	l := newLayer(&c.dst, &c.src, &c.Window)
	l.weights, l.bias, l.biasStride = int64(c.Weights.Offset), int64(c.Bias.Offset), int64(c.biasStride())
	l.residual = int64(c.dst.Offset + c.ResidualShift)
	l.groupOutputs, l.groupInputs, l.activation = gpu.NewDivisor(c.groupOutputs()), uint32(c.groupInputs()), c.Activation
	return l
}
