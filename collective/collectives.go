package collective

import (
	"context"
	"fmt"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A Reduction combines the ranks' values of an element.
type Reduction uint8

// The reductions, which keep the dtype. Sum takes numbers, and integers wrap as in ops.Add.
// Max and Min take real numbers and bools, and give NaN where any rank has one.
const (
	Sum Reduction = iota + 1
	Max
	Min
)

// String returns the constant's name.
func (r Reduction) String() string {
	if r < Sum || r > Min {
		return fmt.Sprintf("Reduction(%d)", uint8(r))
	}
	return [...]string{Sum: "Sum", Max: "Max", Min: "Min"}[r]
}

// AllReduce gives every rank the elementwise reduction of all ranks' x. With ops.Into(x) it works in place.
func (g *Group) AllReduce(ctx context.Context, x *tensor.Tensor, how Reduction, opts ...ops.Option) (*tensor.Tensor, error) {
	return g.run(ctx, signature{kind: allReduce, how: how}, x, opts)
}

// AllGather gives every rank all ranks' x, joined along axis 0 in the order of the ranks.
func (g *Group) AllGather(ctx context.Context, x *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error) {
	return g.run(ctx, signature{kind: allGather}, x, opts)
}

// ReduceScatter cuts what [Group.AllReduce] would give into equal parts along axis 0, and gives rank r part r.
func (g *Group) ReduceScatter(ctx context.Context, x *tensor.Tensor, how Reduction, opts ...ops.Option) (*tensor.Tensor, error) {
	return g.run(ctx, signature{kind: reduceScatter, how: how}, x, opts)
}

// Broadcast gives every rank a copy of root's x. On the other ranks x gives only the dtype, shape and device,
// and may be from tensor.Spec.
func (g *Group) Broadcast(ctx context.Context, x *tensor.Tensor, root int, opts ...ops.Option) (*tensor.Tensor, error) {
	return g.run(ctx, signature{kind: broadcast, root: int64(root)}, x, opts)
}

// Barrier returns once all ranks have called it. It does not wait for work that is queued on streams.
func (g *Group) Barrier(ctx context.Context) error {
	_, err := g.run(ctx, signature{kind: barrier}, nil, nil)
	return err
}
