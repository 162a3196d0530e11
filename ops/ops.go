// Package ops runs operations on tensors. Each call goes to the best kernel for its dtype, its device and the CPU.
//
//	x, err := tensor.FromSlice(data, 4, 6)
//	y, err := ops.Slice(x, []int{1, 2}, []int{2, -1})
//
// A call runs where its inputs are, and its result stays there. Host inputs beside device inputs are uploaded,
// except those of rank 0, which are passed by value. A blank import of ops/cuda, ops/opencl or ops/sycl adds those devices.
//
// # Rules for every op
//
// A result is a new dense tensor that shares no memory with an input, unless [Into] says where it goes.
// Any view can be an input or a destination. Dtypes convert only by [Cast]. A negative axis counts from the end.
// In the functions' comments, real means the integer and float dtypes, number adds the complex ones,
// and an index is an int32 or int64.
//
// On every device integers wrap, NaN propagates, and ties go to the first index. The 16-bit floats compute in
// float32, and reductions sum pairwise. The same call with the same kernel gives the same bits, at any thread count.
//
// # Errors
//
// Bad input gives tensor.ErrArgument, and a valid call that nothing implements dispatch.ErrNoKernel.
// A refused call leaves its destination as it was, unless the fault lay in the data: a bad index, a zero divisor
// or a negative exponent.
package ops

import (
	"github.com/tenon/tenon/dispatch"
	_ "github.com/tenon/tenon/internal/kernels/cpu"       // the host's kernels
	_ "github.com/tenon/tenon/internal/kernels/reference" // and those that they are tested against
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Call runs any op by name. Its inputs and attributes are those of the op's function here, the attributes under
// their names in lower case, with values as Go or encoding/json gives them. An optional input may be nil.
func Call(op string, inputs []*tensor.Tensor, attrs map[string]any, opts ...Option) ([]*tensor.Tensor, error) {
	return dispatch.Run(op, inputs, attrs, opts...)
}

// Explain answers, without running it, how a [Call] would go: the device, each candidate kernel and why it won or
// lost, and any copies. Inputs may be from tensor.Spec. If no kernel serves, there is a report beside the error.
func Explain(op string, inputs []*tensor.Tensor, attrs map[string]any, opts ...Option) (*dispatch.Report, error) {
	return dispatch.Explain(op, inputs, attrs, opts...)
}

// These helpers are not generic: once a call of a generic function is inlined into a user's package,
// the compiler moves its options and inputs to the heap.

func elementwise(op *dispatch.Op[opdef.ElementwiseParams], opts []Option, inputs ...*tensor.Tensor) (*tensor.Tensor, error) {
	r := op.NewRequest()
	r.Input(inputs...)
	return r.Run(opts)
}

func reduce(op *dispatch.Op[opdef.ReduceParams], opts []Option, x *tensor.Tensor) (*tensor.Tensor, error) {
	r := op.NewRequest()
	r.Input(x)
	return r.Run(opts)
}
