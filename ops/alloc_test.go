//go:build !race

package ops_test

import (
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// The race detector makes sync.Pool drop things, so this cannot hold under it.
func TestSmallCallsAllocateOnlyTheirResult(t *testing.T) {
	x, row, indices := check.Iota[float32](4, 4), check.Iota[float32](4), check.Iota[int64](4)
	stack, divisors := check.Iota[float32](3, 2, 4), tensor.Vector([]int64{1, 2, 3, 4})
	for name, call := range map[string]func(ops.Option) (*tensor.Tensor, error){
		"Slice":     func(o ops.Option) (*tensor.Tensor, error) { return ops.Slice(x, []int{1, 1}, []int{2, -1}, o) },
		"Copy":      func(o ops.Option) (*tensor.Tensor, error) { return ops.Copy(x, o) },
		"Transpose": func(o ops.Option) (*tensor.Tensor, error) { return ops.Transpose(x, ops.Perm(1, 0), o) },
		"Concat":    func(o ops.Option) (*tensor.Tensor, error) { return ops.Concat([]*tensor.Tensor{x, x}, 1, o) },
		"Pad": func(o ops.Option) (*tensor.Tensor, error) {
			return ops.Pad(row, []int{1}, []int{2}, ops.Mode("edge"), o)
		},
		"Gather": func(o ops.Option) (*tensor.Tensor, error) { return ops.Gather(x, indices, 0, o) },
		"Scatter": func(o ops.Option) (*tensor.Tensor, error) {
			return ops.Scatter(divisors, indices, divisors, 0, ops.Combine("add"), o)
		},
		"Add":       func(o ops.Option) (*tensor.Tensor, error) { return ops.Add(x, x, o) },
		"Div":       func(o ops.Option) (*tensor.Tensor, error) { return ops.Div(indices, divisors, o) },
		"GELU":      func(o ops.Option) (*tensor.Tensor, error) { return ops.GELU(x, o) },
		"MatMul":    func(o ops.Option) (*tensor.Tensor, error) { return ops.MatMul(stack, x, o) },
		"Linear":    func(o ops.Option) (*tensor.Tensor, error) { return ops.Linear(x, x, row, o) },
		"Mul a row": func(o ops.Option) (*tensor.Tensor, error) { return ops.Mul(x, row, o) },
	} {
		dst := check.Must(call(ops.Option{}))
		check.Equal(t, name+" with Into", testing.AllocsPerRun(100, func() { check.Must(call(ops.Into(dst))) }), 0)
		check.Equal(t, name+" with Release", testing.AllocsPerRun(100, func() { check.Must(call(ops.Option{})).Release() }), 1)
	}
}
