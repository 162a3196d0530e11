package ops

import (
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// ReLU returns Maximum(x, 0), for reals.
func ReLU(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.ReLU, opts, x)
}

// Sigmoid returns 1/(1+e⁻ˣ), for floats, within 8 ulps.
func Sigmoid(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.Sigmoid, opts, x)
}

// SiLU returns x·Sigmoid(x), for floats, within 8 ulps.
func SiLU(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return elementwise(opdef.SiLU, opts, x)
}

// GELU returns x/2·(1 + Erf(x/√2)), for floats, or with [Approximate] x/2·(1 + Tanh(√(2/π)·(x + 0.044715x³))).
func GELU(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.GELU.NewRequest()
	r.Input(x)
	return r.Run(opts)
}
