package cpu_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// scatteredIndices returns indices from all over [-dim, dim), few of them negative.
func scatteredIndices(dim int, shape ...int) *tensor.Tensor {
	x := check.Iota[int32](shape...)
	values := check.Must(tensor.Data[int32](x))
	for i := range values {
		if values[i] = int32(i * 7919 % dim); i%23 == 22 {
			values[i] -= int32(dim)
		}
	}
	return x
}

func TestIndexingOnEachAxis(t *testing.T) {
	type indexing func(x, indices *tensor.Tensor, axis int, opts ...ops.Option) (*tensor.Tensor, error)
	dense := check.Iota[float32](5, 7, 401)
	for _, x := range []*tensor.Tensor{dense, check.Must(dense.Flip(2)), check.Must(dense.Permute(2, 0, 1))} {
		for axis, dim := range x.Shape() {
			compare := func(name string, op indexing, indices *tensor.Tensor) {
				want := check.Must(tensor.Values[float32](check.Must(op(x, indices, axis, ops.Kernel("reference")))))
				for _, tier := range isa.Usable() {
					got := check.Must(op(x, indices, axis, ops.Kernel("cpu/"+tier.String())))
					if !slices.Equal(check.Must(tensor.Values[float32](got)), want) {
						t.Errorf("%s on axis %d of %v is wrong on %v", name, axis, x.Shape(), tier)
					}
				}
			}
			shape := x.Shape()
			shape[axis] = dim + 2
			compare("TakeAlong", ops.TakeAlong, scatteredIndices(dim, shape...))
			compare("Gather", ops.Gather, scatteredIndices(dim, 2, dim/2+1))
			compare("Gather of one", ops.Gather, scatteredIndices(dim))
		}
	}
}

func TestBadIndexIsNamed(t *testing.T) {
	indices := scatteredIndices(5, 100)
	check.Must(tensor.Data[int32](indices))[77] = -6
	check.Fails(t, check.ErrOf(ops.Gather(check.Iota[float32](5, 3), indices, 0)), tensor.ErrArgument, "-6", "[-5, 5)")
	check.Fails(t, check.ErrOf(ops.TakeAlong(check.Iota[float32](5), indices, 0)), tensor.ErrArgument, "-6", "[-5, 5)")
	check.Fails(t, check.ErrOf(ops.Gather(check.Iota[float32](0, 3), indices, 0)), tensor.ErrArgument, "[0, 0)")
}
