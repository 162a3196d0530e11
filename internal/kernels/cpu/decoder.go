package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/attention"
	"github.com/tenon/tenon/internal/cpu/rope"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	for _, tier := range isa.Built() {
		k := withScratch(tier, func(c *dispatch.Call, p *opdef.RoPEParams) error {
			rotate(tier, c, p)
			return nil
		})
		k.InPlace = []string{"input"}
		dispatch.Register(opdef.RoPE, k)
		dispatch.Register(opdef.PagedAttention, withScratch(tier, func(c *dispatch.Call, p *opdef.AttentionParams) error {
			problem := pagedProblem(tier, c, p)
			problem.Run()
			return nil
		}))
	}
}

func rotate(tier isa.Tier, c *dispatch.Call, p *opdef.RoPEParams) {
	dst, src, positions, frequencies := c.Output(0), c.Input(0), c.Input(1), c.Input(2)
	rank := positions.Rank()
	problem := rope.Problem{
		Tier: tier, DType: src.DType(), Index: positions.DType(), Interleaved: p.Interleaved,
		Heads: src.Shape()[rank], Depth: src.Shape()[rank+1], Pairs: frequencies.Len(),
		Dst: dst.Pointer(), Src: src.Pointer(), Positions: positions.Pointer(), Frequencies: frequencies.Pointer(),
		DstStrides: [2]int(dst.Strides()[rank:]), SrcStrides: [2]int(src.Strides()[rank:]), FrequencyStride: frequencies.Strides()[0],
	}
	problem.Tokens.Reset(positions.Shape())
	for _, o := range [...]*dispatch.Operand{dst, src, positions} {
		problem.Tokens.Add(positions.Shape(), o.Strides(), 0)
	}
	problem.Run()
}

func pagedProblem(tier isa.Tier, c *dispatch.Call, p *opdef.AttentionParams) attention.Paged {
	// Heads come before positions in a Problem, and after them here.
	byHead := func(o *dispatch.Operand) attention.Array {
		a := attentionArray(o)
		a.Strides[1], a.Strides[2] = a.Strides[2], a.Strides[1]
		return a
	}
	indices := func(o *dispatch.Operand) attention.Indices {
		x := attention.Indices{Data: o.Pointer(), Size: o.DType().Size()}
		copy(x.Strides[len(x.Strides)-o.Rank():], o.Strides())
		return x
	}
	q, v := c.Input(0), c.Input(2)
	return attention.Paged{
		Problem: attention.Problem{
			Tier: tier, DType: q.DType(), CacheType: v.DType(), Causal: p.Causal, Scale: p.Scale,
			Batch: 1, Queries: q.Shape()[0], Heads: q.Shape()[1], Depth: q.Shape()[2], KeyHeads: v.Shape()[2], ValueDepth: v.Shape()[3],
			Q: byHead(q), K: byHead(c.Input(1)), V: byHead(v), Out: byHead(c.Output(0)),
		},
		Sequences: c.Input(5).Len(), Slots: v.Shape()[1],
		Pages: indices(c.Input(3)), Starts: indices(c.Input(4)), Lengths: indices(c.Input(5)),
	}
}
