package cpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/movement"
	copies "github.com/tenon/tenon/internal/kernels/movement"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func init() {
	for _, tier := range isa.Built() {
		gather, takeAlong := kernel(tier, indexer(tier).gather), kernel(tier, indexer(tier).takeAlong)
		gather.ChecksData, takeAlong.ChecksData = true, true
		dispatch.Register(opdef.Gather, copies.WithPacked(gather))
		dispatch.Register(opdef.TakeAlong, takeAlong)
	}
}

// An indexer runs the two ops that look up indices. They differ only in how the operands follow the output's axes.
type indexer isa.Tier

func (x indexer) gather(c *dispatch.Call, p *opdef.GatherParams) error {
	dst, src, indices := c.Output(0), c.Input(0), c.Input(1)
	if copies.Blocked(src) {
		var dstWords, srcWords copies.Words
		dst, src = dstWords.Of(dst), srcWords.Of(src)
	}
	var srcStrides, indexStrides [tensor.MaxRank]int
	from := src.Strides()
	copy(srcStrides[:], from[:p.Axis])
	copy(indexStrides[p.Axis:], indices.Strides())
	copy(srcStrides[p.Axis+indices.Rank():], from[p.Axis+1:])
	return x.take(dst, src, indices, p.Axis, srcStrides[:], indexStrides[:])
}

func (x indexer) takeAlong(c *dispatch.Call, p *opdef.GatherParams) error {
	var srcStrides [tensor.MaxRank]int
	copy(srcStrides[:], c.Input(0).Strides())
	srcStrides[p.Axis] = 0
	return x.take(c.Output(0), c.Input(0), c.Input(1), p.Axis, srcStrides[:], c.Input(1).Strides())
}

func (x indexer) take(dst, src, indices *dispatch.Operand, axis int, srcStrides, indexStrides []int) error {
	lookup := movement.Lookup{
		Indices: indices.Pointer(), Wide: indices.DType() == tensor.I64, Dim: src.Shape()[axis], Stride: src.Strides()[axis],
	}
	if !movement.Take(isa.Tier(x), dst.DType().Size(), dst.Shape(), dst.Pointer(), dst.Strides(), src.Pointer(), srcStrides, lookup, indexStrides) {
		return errBadIndex
	}
	return nil
}

// The op's guard replaces this with an error that names the index.
var errBadIndex = errors.New("indices holds an index outside the axis")
