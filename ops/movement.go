package ops

import (
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Slice copies a window of x, by TensorFlow's rules. On each axis it starts at begin, which is in [0, dim],
// and has a size in [0, dim-begin], or -1 for the rest of the axis.
func Slice(x *tensor.Tensor, begin, size []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Slice.NewRequest()
	r.Input(x)
	r.InputInts(begin)
	r.InputInts(size)
	return r.Run(opts)
}

// SliceAt is [Slice] with begin as a vector of indices. If that is on a GPU it is checked and used there,
// unless a size is -1: then the output's shape depends on it, and it is downloaded.
func SliceAt(x, begin *tensor.Tensor, size []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Slice.NewRequest()
	r.Input(x, begin)
	r.InputInts(size)
	return r.Run(opts)
}

// StridedSlice is Python's x[begin:end:strides] on the leading axes, one for each entry of the lists.
// A negative bound counts from the end, a bound outside the axis is clamped, and no stride is 0.
func StridedSlice(x *tensor.Tensor, begin, end, strides []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.StridedSlice.NewRequest()
	r.Input(x)
	r.InputInts(begin)
	r.InputInts(end)
	r.InputInts(strides)
	return r.Run(opts)
}

// SliceUpdate returns x with update written at begin, where it must fit. With Into(x) it costs only the update.
func SliceUpdate(x, update *tensor.Tensor, begin []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.SliceUpdate.NewRequest()
	r.Input(x, update)
	r.InputInts(begin)
	return r.Run(opts)
}

// SliceUpdateAt is [SliceUpdate] with begin as a vector of indices. If that is on a GPU it is checked and used there,
// and in a plan it may change from run to run.
func SliceUpdateAt(x, update, begin *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.SliceUpdate.NewRequest()
	r.Input(x, update, begin)
	return r.Run(opts)
}

// Copy returns a dense copy of any view.
func Copy(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Copy.NewRequest()
	r.Input(x)
	return r.Run(opts)
}

// Transpose copies x with its axes reversed, or in the order of [Perm]. Tensor.Permute makes a view instead.
func Transpose(x *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Transpose.NewRequest()
	r.Input(x)
	return r.Run(opts)
}

// Concat joins one or more tensors along an axis. They match on the others.
func Concat(xs []*tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Concat.NewRequest()
	r.Params.Axis = axis
	r.Input(xs...)
	return r.Run(opts)
}

// Split copies x into one tensor for each size, along an axis. The sizes sum to its length.
func Split(x *tensor.Tensor, axis int, sizes []int, opts ...Option) ([]*tensor.Tensor, error) {
	r := opdef.Split.NewRequest()
	r.Params.Axis, r.Params.Sizes = axis, r.Keep(sizes)
	r.Input(x)
	return r.RunAll(opts)
}

// Pad extends each axis by widths of 0 or more, before and after. As in NumPy, [Mode] "constant" adds 0 or a
// [Value], "edge" repeats the outermost element, and "reflect" mirrors about it.
func Pad(x *tensor.Tensor, before, after []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Pad.NewRequest()
	r.Params.Before, r.Params.After = r.Keep(before), r.Keep(after)
	r.Input(x)
	return r.Run(opts)
}

// Tile repeats x, with one count for each axis.
func Tile(x *tensor.Tensor, repeats []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Tile.NewRequest()
	r.Params.Repeats = r.Keep(repeats)
	r.Input(x)
	return r.Run(opts)
}

// Fill returns a tensor of a shape, every element of which is value, a tensor of rank 0.
// To fill on a device with a value from the host, pass [On] or [Into].
func Fill(value *tensor.Tensor, shape []int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Fill.NewRequest()
	r.Params.Shape = r.Keep(shape)
	r.Input(value)
	return r.Run(opts)
}

// Arange returns the vector of start + i·step for each i below length. Both are reals of rank 0. Integers wrap, and floats
// compute in float32 at least and round once. To count on a device from values on the host, pass [On] or [Into].
func Arange(start, step *tensor.Tensor, length int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Arange.NewRequest()
	r.Params.Length = length
	r.Input(start, step)
	return r.Run(opts)
}

// Gather is NumPy's take: it picks the entries of an axis that indices names, and that axis becomes the axes of indices.
// A negative index counts from the end, and one outside [-dim, dim) is an error.
func Gather(x, indices *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Gather.NewRequest()
	r.Params.Axis = axis
	r.Input(x, indices)
	return r.Run(opts)
}

// Scatter is the inverse of [Gather]: it returns x with updates, which has the shape of Gather's result, written where
// Gather would read. Of equal indices the last wins, unless [Combine] says otherwise. With Into(x) it costs only the updates.
func Scatter(x, indices, updates *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Scatter.NewRequest()
	r.Params.Axis = axis
	r.Input(x, indices, updates)
	return r.Run(opts)
}

// TakeAlong is NumPy's take_along_axis: each element of indices picks from the line of x through the same place.
// The shapes match except on the axis, and an index is as for [Gather].
func TakeAlong(x, indices *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.TakeAlong.NewRequest()
	r.Params.Axis = axis
	r.Input(x, indices)
	return r.Run(opts)
}

// PutAlong is the inverse of [TakeAlong]: it returns x with updates, which has the shape of indices, written where
// TakeAlong would read. Equal indices, [Combine] and Into(x) are as for [Scatter].
func PutAlong(x, indices, updates *tensor.Tensor, axis int, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.PutAlong.NewRequest()
	r.Params.Axis = axis
	r.Input(x, indices, updates)
	return r.Run(opts)
}

// Cast converts between any dtypes but the complex ones. A float is rounded once, to nearest even.
// To an integer, a float is truncated and saturated, with NaN as 0, and an integer wraps. All but zero is true.
//
// It also converts any packed dtype to a float, and a float to Q8_0, Q4_0 or a float8. Blocks are read and made as by
// the gguf Python package. In a float8, finite values saturate, and an infinity is NaN in F8E4M3.
func Cast(x *tensor.Tensor, to tensor.DType, opts ...Option) (*tensor.Tensor, error) {
	r := opdef.Cast.NewRequest()
	r.Params.To = to
	r.Input(x)
	return r.Run(opts)
}
