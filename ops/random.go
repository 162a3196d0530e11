package ops

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Uniform returns random floats in [0, 1). The key is a uint64 tensor of shape [2], such as a seed and a step.
// The result depends on nothing else, and has the same bits on every device. Its generator is Philox4x32-10.
func Uniform(key *tensor.Tensor, shape []int, to tensor.DType, opts ...Option) (*tensor.Tensor, error) {
	return random(opdef.Uniform, opts, key, shape, to)
}

// Normal is [Uniform] for the standard normal distribution. Devices agree to within a few roundings.
func Normal(key *tensor.Tensor, shape []int, to tensor.DType, opts ...Option) (*tensor.Tensor, error) {
	return random(opdef.Normal, opts, key, shape, to)
}

func random(op *dispatch.Op[opdef.RandomParams], opts []Option, key *tensor.Tensor, shape []int, to tensor.DType) (*tensor.Tensor, error) {
	r := op.NewRequest()
	r.Params.Shape, r.Params.To = r.Keep(shape), to
	r.Input(key)
	return r.Run(opts)
}

// Categorical draws an int64 for each row of floats logits [..., N], with the probabilities that [Softmax] gives the row.
// The key is as for [Uniform]. -Inf is never drawn. A row with NaN or +Inf, or with only -Inf, is an error.
func Categorical(logits, key *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Categorical.NewRequest()
	r.Input(logits, key)
	return r.Run(opts)
}
