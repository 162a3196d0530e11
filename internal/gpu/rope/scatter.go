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

	// ScatterTypes are the dtypes of a [Scatter].
	ScatterTypes = tensor.FloatTypes &^ (1 << tensor.F64)
)

func declareScatter(name string, heads int, inVectors bool, types tensor.TypeSet) *gpu.KernelSet {
	return gpu.DeclareSet(gpu.Module{
		Name: name, Files: sources, Source: "kernels/rope_scatter.cl", GroupSize: 128,
		Defines: []string{gpu.Define("HEADS", heads), gpu.DefineFlag("IN_VECTORS", inVectors)},
	}, "rope_scatter", types)
}

var (
	scatterKernels = declareScatter("rope_scatter", headsPerItem, false, ScatterTypes)
	vectorKernels  = declareScatter("rope_scatter_vectors", 1, true, gpu.HalfTypes)
)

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
	columns                                   gpu.Divisor
	heads, depth, pairs, scatters, firstGroup uint32
}

type scatterParams struct {
	parts                                           [3]partParams
	positions, frequencies, indices, rows           int64
	groups                                          gpu.Divisor
	tokens, interleaved, widePositions, wideIndices uint32
}

// vectorHalves is the number of elements in a vector of [vectorKernels].
const vectorHalves = gpu.VectorBytes / 2

// suitsVectors reports whether there are many tokens, whose heads are aligned pairs of vectors.
func (s *Scatter) suitsVectors() bool {
	const leastTokens = 32
	suits := s.Indices.Len() >= leastTokens && gpu.HalfTypes.Has(s.Parts[0].Src.DType) && s.Frequencies.Len()%vectorHalves == 0
	for i := range s.Parts {
		if src, dst := &s.Parts[i].Src, &s.Parts[i].Dst; suits && src.Memory != nil {
			suits = src.Shape[len(src.Shape)-1]%(2*vectorHalves) == 0 &&
				gpu.Misalignment(src.Memory, 2*src.Offset)|gpu.Misalignment(dst.Memory, 2*dst.Offset) == 0
		}
	}
	return suits
}

func (s *Scatter) function(q *gpu.Queue) (f *gpu.Function, inVectors bool, err error) {
	dt := s.Parts[0].Src.DType
	if s.suitsVectors() {
		// A work-item computes each rotation.
		if f, err = q.Function(vectorKernels[dt]); err != nil || s.Frequencies.Len() <= f.GroupSize {
			return f, true, err
		}
	}
	f, err = q.Function(scatterKernels[dt])
	return f, false, err
}

// Run queues s.
func (s *Scatter) Run(q *gpu.Queue) error {
	f, inVectors, err := s.function(q)
	if err != nil {
		return err
	}
	tokens, groups := s.Indices.Len(), 0
	p := scatterParams{
		positions: int64(s.Positions.Offset), frequencies: int64(s.Frequencies.Offset), indices: int64(s.Indices.Offset), tokens: uint32(tokens),
		widePositions: uint32(s.Positions.DType.Size() / 8), wideIndices: uint32(s.Indices.DType.Size() / 8),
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
		heads, itemHeads, columns := part.Src.Len()/tokens/depth, headsPerItem, depth-pairs
		if inVectors {
			itemHeads, columns = 1, depth/(2*vectorHalves)
		}
		own.dst, own.src, own.columns = int64(part.Dst.Offset), int64(part.Src.Offset), gpu.NewDivisor(columns)
		own.heads, own.depth, own.pairs = uint32(heads), uint32(depth), uint32(pairs)
		groups += numeric.CeilDiv(numeric.CeilDiv(heads, itemHeads)*columns, f.GroupSize)
	}
	p.groups = gpu.NewDivisor(groups)
	return gpu.Launch(q, f, tokens*groups, &p, s.Parts[0].Dst.Memory, s.Parts[1].Dst.Memory, s.Parts[2].Dst.Memory,
		s.Parts[0].Src.Memory, s.Parts[1].Src.Memory, s.Parts[2].Src.Memory, s.Positions.Memory, s.Frequencies.Memory, s.Indices.Memory, s.Fault)
}
