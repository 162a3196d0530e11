package ops

import (
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Sum adds reals or bools over all axes, or over [Axes]. It takes [KeepDims]. The sum of nothing is 0.
// Floats keep their dtype, bools and signed integers give int64, and unsigned ones uint64.
func Sum(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return reduce(opdef.Sum, opts, x)
}

// Prod is [Sum] for products. The product of nothing is 1.
func Prod(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return reduce(opdef.Prod, opts, x)
}

// Mean is [Sum] over the count, for floats. The mean of nothing is NaN.
func Mean(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return reduce(opdef.Mean, opts, x)
}

// Var is [Mean] of the squared deviations from the mean. With a [Correction] it divides by the count less that, and is
// NaN if nothing is left. A large mean costs it no accuracy.
func Var(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Var.NewRequest()
	r.Input(x)
	return r.Run(opts)
}

// Any is [Sum] for whether some bool is true. Over nothing it is false.
func Any(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return reduce(opdef.Any, opts, x)
}

// All is [Sum] for whether every bool is true. Over nothing it is true.
func All(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return reduce(opdef.All, opts, x)
}

// Max is [Sum] for the greatest real, in x's dtype. It is NaN if any value is, and over nothing it is an error.
func Max(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return reduce(opdef.Max, opts, x)
}

// Min is [Max] for the least value.
func Min(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	return reduce(opdef.Min, opts, x)
}

// ArgMax returns the int64 index of the greatest real along an axis, which must not be empty. It takes [KeepDims].
// The first NaN wins, or else the first of equals.
func ArgMax(x *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.ArgMax.NewRequest()
	r.Params.Axis = axis
	r.Input(x)
	return r.Run(opts)
}

// ArgMin is [ArgMax] for the least value. The first NaN wins here too.
func ArgMin(x *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.ArgMin.NewRequest()
	r.Params.Axis = axis
	r.Input(x)
	return r.Run(opts)
}

// CumSum returns the running sums along an axis, in the dtype that [Sum] gives. Each includes its own element.
// They never fall over values that are not negative, and adding a zero never changes them.
func CumSum(x *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.CumSum.NewRequest()
	r.Params.Axis = axis
	r.Input(x)
	return r.Run(opts)
}

// TopK returns the k greatest reals along an axis, in descending order, and their int64 indices.
// NaN is the greatest of all, and equals keep their order.
func TopK(x *tensor.Tensor, axis, k int, opts ...Option) (values, indices *tensor.Tensor, err error) {
	r := opdef.TopK.NewRequest()
	r.Params.Axis, r.Params.K = axis, k
	r.Input(x)
	return pairOf(r.RunAll(opts))
}
