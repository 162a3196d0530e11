package ops

import (
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Softmax returns eˣ over its sum along an axis, for floats. Large values do not overflow; a line of all -Inf gives NaN.
func Softmax(x *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Softmax.NewRequest()
	r.Params.Axis = axis
	r.Input(x)
	return r.Run(opts)
}

// LogSoftmax returns the logarithm of [Softmax], without the underflow of taking one after the other.
func LogSoftmax(x *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.LogSoftmax.NewRequest()
	r.Params.Axis = axis
	r.Input(x)
	return r.Run(opts)
}

// LayerNorm returns (x - mean)/√(variance + epsilon)·scale + bias, for floats. The mean and the variance are over
// the trailing axes of x that scale's shape names. The bias has that shape too, or is nil.
func LayerNorm(x, scale, bias *tensor.Tensor, epsilon float64, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.LayerNorm.NewRequest()
	r.Params.Epsilon = epsilon
	r.Input(x, scale, bias)
	return r.Run(opts)
}

// RMSNorm returns x/√(mean(x²) + epsilon)·scale, for floats, over the trailing axes of x that scale's shape names.
func RMSNorm(x, scale *tensor.Tensor, epsilon float64, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.RMSNorm.NewRequest()
	r.Params.Epsilon = epsilon
	r.Input(x, scale)
	return r.Run(opts)
}

// GroupNorm is [LayerNorm] for floats x [N, C, ...] whose channels form some groups of neighbours. The mean and the
// variance are over one group of one sample. The scale is [C], and so is the bias unless it is nil.
func GroupNorm(x, scale, bias *tensor.Tensor, groups int, epsilon float64, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.GroupNorm.NewRequest()
	r.Params.Groups, r.Params.Epsilon = groups, epsilon
	r.Input(x, scale, bias)
	return r.Run(opts)
}
