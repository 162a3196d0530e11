package gemm

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// These mirror kernels/tensor_packed.cu.
const (
	packedHeight, packedWidth = 32, 64
	packedSpan                = 256
	packedInputPitch          = packedSpan*halfBytes + gpu.VectorBytes
)

// maxPackedTiles is the most tiles of rows for which the weights are decoded again, and not converted once.
const maxPackedTiles = 4

var tensorPackedKernels = gpu.DeclareSet(gpu.Module{
	Name: "gemm-tensor-packed", Files: sources, Source: "kernels/tensor_packed.cu", Defines: gpu.FormatDefines(),
	GroupSize: 2 * packedWidth, Capability: 80,
}, "tensor_packed", gpu.HalfTypes)

// packedParams follow the product's in Params of kernels/tensor_packed.cu.
type packedParams struct{ format, spanBytes, rowBytes, pitch uint32 }

// decodesInTensorCores reports whether p suits [Engine.tensorPacked], which decodes the weights again for each tile of rows.
func (e Engine) decodesInTensorCores(p *Mixed) bool {
	w := p.rows(B, p.Weight)
	return e.TensorCores && tensor.PackedTypes.Has(p.Weight) && p.M <= maxPackedTiles*packedHeight && p.Batch.Len() == 1 &&
		p.K > packedSpan && p.K <= maxGemvDepth && p.K%runLength == 0 && !p.Across(A) && p.Aligned(A) && canStage(&w)
}

func (e Engine) tensorPacked(p *Mixed) error {
	f, err := e.Queue.Function(tensorPackedKernels[p.DType])
	if err != nil {
		return err
	}
	size, length := p.Weight.Size(), p.Weight.BlockLen()
	spanBytes := packedSpan / length * size
	pitch := stagedPitch(spanBytes)
	shared := packedWidth*pitch + min(numeric.RoundUp(p.M, 8), packedHeight)*packedInputPitch
	p.Matrices[B].Line *= size
	p.Batch.Offsets[B] *= size
	// There are always splits, because the kernel leaves the epilogue to sum_splits.
	splits := splitsToFill(p.blocks(packedHeight, packedWidth), e.Queue.GroupsToFill(f, 8, shared), p.K, packedSpan)
	return e.launch(&p.Product, plan{
		function: f, height: packedHeight, width: packedWidth, laneBits: log2(f.GroupSize), shared: shared,
		splits: max(splits, 2), grain: packedSpan, longest: gpu.TileAccumLength(halfBytes),
		packed: packedParams{uint32(p.Weight), uint32(spanBytes), uint32(p.K / length * size), uint32(pitch)},
	})
}
