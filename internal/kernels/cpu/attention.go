package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/attention"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	for _, tier := range isa.Built() {
		dispatch.Register(opdef.Attention, withScratch(tier, func(c *dispatch.Call, p *opdef.AttentionParams) error {
			attend(tier, nil, c, p)
			return nil
		}))
	}
}

func attend(tier isa.Tier, unit *matrix.Kernels, c *dispatch.Call, p *opdef.AttentionParams) {
	q, k, v := c.Input(0), c.Input(1), c.Input(2)
	problem := attention.Problem{
		Tier: tier, Unit: unit, DType: q.DType(), Causal: p.Causal, Scale: p.Scale,
		Batch: q.Shape()[0], Heads: q.Shape()[1], Queries: q.Shape()[2], Depth: q.Shape()[3],
		KeyHeads: v.Shape()[1], Keys: v.Shape()[2], ValueDepth: v.Shape()[3],
		Q: attentionArray(q), K: attentionArray(k), V: attentionArray(v), Out: attentionArray(c.Output(0)),
	}
	if mask := c.Input(3); mask != nil {
		problem.Mask, problem.MaskType = attentionArray(mask), mask.DType()
	}
	problem.Run()
}

// attentionArray broadcasts an operand to rank 4.
func attentionArray(o *dispatch.Operand) attention.Array {
	a := attention.Array{Data: o.Pointer()}
	strides := a.Strides[len(a.Strides)-o.Rank():]
	for axis, dim := range o.Shape() {
		if dim > 1 {
			strides[axis] = o.Strides()[axis]
		}
	}
	return a
}
