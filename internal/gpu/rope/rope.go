// Package rope has the GPU kernel of rotary position embedding.
package rope

import (
	"embed"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

// MaxToken bounds the elements of one token's heads.
const MaxToken = 1 << 30

const headsPerItem = 4

var kernels = gpu.DeclareSet(gpu.Module{
	Name: "rope", Files: sources, Source: "kernels/rope.cl", GroupSize: 128, Defines: []string{gpu.Define("HEADS", headsPerItem)},
}, "rope", tensor.FloatTypes)

type params struct {
	offset                       [3]int64
	frequencies, frequencyStride int64
	headStride, elementStride    [2]int64
	tokens                       gpu.Axes
	strides                      [3]gpu.Strides
	columns, headGroups          gpu.Divisor

	items, heads, pairs, interleaved, widePositions uint32
}

// suitsScatter reports whether the kernel of [Scatter] should turn src. Halves need its vectors to reach the memory's speed,
// and a token should fill at least half of one of its groups.
func suitsScatter(q *gpu.Queue, dst, src, positions, frequencies *gpu.Operand) bool {
	const leastToken = 1024
	return gpu.HalfTypes.Has(src.DType) && src.LenFrom(len(positions.Shape)) >= leastToken && src.Len() <= q.ElementLimit()/4 &&
		frequencies.Len() <= MaxPairs && isDense(dst) && isDense(src) && isDense(positions) && isDense(frequencies)
}

func isDense(o *gpu.Operand) bool {
	for axis, length := range o.Shape {
		if length > 1 && o.Strides[axis] != o.LenFrom(axis+1) {
			return false
		}
	}
	return true
}

// Rotate stores in dst the heads of src [..., heads, D], turned by positions [...] times frequencies [R].
// All are any views, and src may be dst.
func Rotate(q *gpu.Queue, dst, src, positions, frequencies gpu.Operand, interleaved bool) error {
	if suitsScatter(q, &dst, &src, &positions, &frequencies) {
		s := Scatter{Parts: [3]Part{{Dst: dst, Src: src, Rotates: true}}, Positions: positions, Frequencies: frequencies, Interleaved: interleaved}
		return s.Run(q)
	}
	f, err := q.Function(kernels[src.DType])
	if err != nil {
		return err
	}
	rank, pairs := len(positions.Shape), frequencies.Len()
	heads, columns := src.Shape[rank], src.Shape[rank+1]-pairs
	headGroups := numeric.CeilDiv(heads, headsPerItem)
	p := params{
		frequencies: int64(frequencies.Offset), frequencyStride: int64(frequencies.Strides[0]),
		columns: gpu.NewDivisor(columns), headGroups: gpu.NewDivisor(headGroups),
		heads: uint32(heads), pairs: uint32(pairs), widePositions: uint32(positions.DType.Size() / 8),
	}
	if interleaved {
		p.interleaved = 1
	}
	var tokens loop.Nest
	tokens.Reset(positions.Shape)
	for k, o := range [...]*gpu.Operand{&dst, &src} {
		tokens.Add(positions.Shape, o.Strides, o.Offset)
		p.headStride[k], p.elementStride[k] = int64(o.Strides[rank]), int64(o.Strides[rank+1])
	}
	tokens.Add(positions.Shape, positions.Strides, positions.Offset)
	tokens.Merge()

	limit := gpu.IndexLimit()
	if tokens.Len() > limit/(headGroups*columns) {
		limit = max(limit/(headGroups*columns), 1)
	}
	for pieces := gpu.Split(&tokens, limit); pieces.Next(&tokens) && err == nil; {
		p.tokens.Set(tokens.Shape[:tokens.Rank])
		for k := range p.offset {
			p.offset[k] = int64(tokens.Offsets[k])
			p.strides[k].Set(tokens.Strides[k][:tokens.Rank])
		}
		items := tokens.Len() * headGroups * columns
		p.items = uint32(items)
		err = gpu.Launch(q, f, numeric.CeilDiv(items, f.GroupSize), &p, dst.Memory, src.Memory, positions.Memory, frequencies.Memory)
	}
	return err
}
