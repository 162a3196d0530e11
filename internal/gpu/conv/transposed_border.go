package conv

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

var borderKernels = declare(gpu.Module{Name: "conv_transposed_border", Source: "transposed_border.cl"}, "redo_border", tensor.FloatTypes)

// This mirrors the struct in kernels/transposed_border.cl.
type borderParams struct {
	layer
	border      gpu.Divisor
	first, both [2]uint32
	outputs, _  uint32
}

// RedoTransposedBorder corrects a transposed convolution that was made of padded ordinary ones. In those, a weight that
// is not finite turns the padding into NaNs, at outputs that it does not reach. The weights are [C, O/groups, KH, KW].
func (e Engine) RedoTransposedBorder(dst, src gpu.Operand, w Window, f Filter) error {
	var p borderParams
	inner := 1
	for i, places := range dst.Shape[2:] {
		first := min(max((w.Taps[i]-1)*w.Dilations[i]-w.Pads[i], 0), places)
		end := min(max((src.Shape[2+i]-1)*w.Strides[i]-w.Pads[i]+1, first), places)
		p.first[i], p.both[i] = uint32(first), uint32(first+places-end)
		inner *= end - first
	}
	border := dst.LenFrom(2) - inner
	if border == 0 || f.Weights.Len() == 0 {
		return nil
	}
	kernel, err := e.function(borderKernels)
	if err != nil {
		return err
	}
	inputs := src.Shape[1] / f.Groups
	return inBatches(dst, src, func(dst, src gpu.Operand) error {
		p.layer = newLayer(&dst, &src, &w)
		p.weights, p.bias, p.biasStride = int64(f.Weights.Offset), int64(f.Bias.Offset), int64(f.biasStride())
		p.groupOutputs, p.groupInputs, p.activation = gpu.NewDivisor(f.Weights.Shape[1]), uint32(inputs), f.Activation
		outputs := dst.Shape[0] * dst.Shape[1] * border
		p.border, p.outputs = gpu.NewDivisor(border), uint32(outputs)
		grid := gpu.LongGrid{
			Groups: numeric.CeilDiv(outputs, kernel.GroupSize),
			Cycles: gpu.TileCycles(e.DType.Size(), kernel.GroupSize, 1, inputs*w.Taps[0]*w.Taps[1]),
		}
		return gpu.LaunchLong(e.Queue, kernel, grid, &p, &p.firstGroup, dst.Memory, src.Memory, f.Weights.Memory, f.Bias.Memory)
	})
}
