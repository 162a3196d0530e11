package rope

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

const (
	// MaxScattered bounds the tokens of a [Scatter], each of which compares its index with all later ones.
	MaxScattered = 4096

	// MaxPairs bounds the frequencies of a [Scatter], whose rotations a group keeps in shared memory.
	MaxPairs = 256

	// ScatterTypes are the dtypes of a [Scatter].
	ScatterTypes = tensor.FloatTypes &^ (1 << tensor.F64)
)

var scatterKernels = gpu.DeclareSet(gpu.Module{
	Name: "rope_scatter", Files: sources, Source: "kernels/rope_scatter.cl", GroupSize: 128, Defines: []string{gpu.Define("MAX_PAIRS", MaxPairs)},
}, "rope_scatter", ScatterTypes)

// A Part is an array of tokens that is turned, scattered or both. It is omitted if Src has no memory. Src may be Dst.
type Part struct {
	Dst, Src          gpu.Operand
	Rotates, Scatters bool
}

// A Scatter does in one launch what [Rotate] and a scatter along the first axis do to some parts. All its operands are dense.
// The parts that are scattered have destinations of as many rows. A bad index sets the word at Fault, which may be nil.
type Scatter struct {
	Parts                           [3]Part
	Positions, Frequencies, Indices gpu.Operand
	Interleaved                     bool
	Fault                           driver.Memory
}

// partParams mirrors Part in kernels/rope_scatter.cl, as scatterParams does Params.
type partParams struct {
	dst, src                                  int64
	items                                     gpu.Divisor
	heads, depth, pairs, scatters, firstGroup uint32
}

type scatterParams struct {
	parts                                                      [3]partParams
	positions, frequencies, indices, rows                      int64
	groups                                                     gpu.Divisor
	tokens, interleaved, widePositions, wideIndices, inVectors uint32
}

// Run queues s.
func (s *Scatter) Run(q *gpu.Queue) error {
	f, err := q.Function(scatterKernels[s.Parts[0].Src.DType])
	if err != nil {
		return err
	}
	tokens, groups := s.Positions.Len(), 0
	p := scatterParams{
		positions: int64(s.Positions.Offset), frequencies: int64(s.Frequencies.Offset), indices: int64(s.Indices.Offset), tokens: uint32(tokens),
		widePositions: uint32(s.Positions.DType.Size() / 8), wideIndices: uint32(s.Indices.DType.Size() / 8), inVectors: 1,
	}
	if s.Interleaved {
		p.interleaved = 1
	}
	for i := range s.Parts {
		part, own := &s.Parts[i], &p.parts[i]
		if own.firstGroup = uint32(groups); part.Src.Memory == nil {
			continue
		}
		depth, pairs := part.Src.Shape[len(part.Src.Shape)-1], 0
		if part.Rotates {
			pairs = s.Frequencies.Len()
		}
		if part.Scatters {
			own.scatters, p.rows = 1, int64(part.Dst.Shape[0])
		}
		heads, lanes := part.Src.Len()/tokens/depth, gpu.VectorBytes/part.Src.DType.Size()
		items := numeric.CeilDiv(pairs, lanes) + numeric.CeilDiv(depth-2*pairs, 2*lanes)
		if (depth|pairs)%lanes|part.Src.Misalignment()|part.Dst.Misalignment() != 0 {
			p.inVectors = 0
		}
		own.dst, own.src, own.items = int64(part.Dst.Offset), int64(part.Src.Offset), gpu.NewDivisor(items)
		own.heads, own.depth, own.pairs = uint32(heads), uint32(depth), uint32(pairs)
		groups += numeric.CeilDiv(heads*items, f.GroupSize)
	}
	p.groups = gpu.NewDivisor(groups)
	return gpu.Launch(q, f, tokens*groups, &p, s.Parts[0].Dst.Memory, s.Parts[1].Dst.Memory, s.Parts[2].Dst.Memory,
		s.Parts[0].Src.Memory, s.Parts[1].Src.Memory, s.Parts[2].Src.Memory, s.Positions.Memory, s.Frequencies.Memory, s.Indices.Memory, s.Fault)
}
