package ops

import (
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Sort returns the reals along an axis in ascending order, or with [Descending] the reverse, and their int64 indices.
// Equals keep their order either way. NaN is the greatest of all, and the two zeros are equal.
func Sort(x *tensor.Tensor, axis int, opts ...Option) (values, indices *tensor.Tensor, err error) {
	r := opdef.Sort.NewRequest()
	r.Params.Axis = axis
	r.Input(x)
	return pairOf(r.RunAll(opts))
}

func pairOf(outputs []*tensor.Tensor, err error) (first, second *tensor.Tensor, _ error) {
	if err != nil {
		return nil, nil, err
	}
	return outputs[0], outputs[1], nil
}

// SearchSorted returns, as int64, where each of values would go in sorted, a vector of reals in the order that [Sort] gives.
// That is before its equals, or with [Rightmost] after them. If sorted is out of order, the places are unspecified.
func SearchSorted(sorted, values *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.SearchSorted.NewRequest()
	r.Input(sorted, values)
	return r.Run(opts)
}

// NonZero returns the index of each real or bool that is not zero, in row-major order, as int64 [count, rank].
// It waits for the count, so a plan cannot record it.
func NonZero(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.NonZero.NewRequest()
	r.Input(x)
	return r.Run(opts)
}
