package gemm

import (
	"errors"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/tensor"
)

var packedKernels = wgmma.Declare(gpu.Module{
	Name: "gemm-wgmma-packed", Files: sources, Source: "kernels/wgmma_packed.cu", Defines: gpu.FormatDefines(),
}, "product", 1)

// spanStages and slotPitch mirror kernels/wgmma_packed.cu.
const spanStages = 4

// The elements of the weights' map are pairs of bytes.
const pair = 2

func slotPitch(weight tensor.DType) int {
	bytes := bytesOfWeights(weight, spanStages*wgmma.Depth)
	if bytes%gpu.VectorBytes != 0 {
		bytes += gpu.VectorBytes - 2 // the most by which it starts past a vector
	}
	return numeric.RoundUp(bytes, gpu.VectorBytes) | gpu.VectorBytes
}

func bytesOfWeights(dt tensor.DType, count int) int { return count / dt.BlockLen() * dt.Size() }

// packedMenu serves every format, since decoding takes longer than reading any.
var packedMenu = wgmma.Menu{Grain: spanStages, ABytes: 0.75, Decoding: 0.18, Tiles: packedTiles(256, 224, 192, 160, 128, 96, 64, 32, 16)}

const mostPackedStages = 4*spanStages + 1

// packedTiles may have more stages than fit: see packedVariant.
func packedTiles(widths ...int) (tiles []wgmma.Tile) {
	for _, width := range widths {
		tiles = append(tiles, wgmma.Tile{Height: 128, Width: width, Stages: mostPackedStages, Resident: 1})
	}
	return tiles
}

// packedVariant gives a tile as many stages as fit, with the slots for their spans.
func packedVariant(weight tensor.DType, t wgmma.Tile) wgmma.Variant {
	v := wgmma.Variant{Tile: t, Kind: int(weight), OnlyB: true}
	v.Staged = min(numeric.RoundUp(t.Width, 32), 64)
	for v.Stages = mostPackedStages; ; v.Stages-- {
		slots := (v.Stages+2)/spanStages + 1
		if v.OwnBytes = slots * t.Height * slotPitch(weight); v.Fits() {
			return v
		}
	}
}

var (
	errPackedFewRows = errors.New("so few rows are quicker one by one")
	errPackedStrides = errors.New("TMA cannot step through the weights or the input")
)

// DecodesInWgmma says why Hopper's kernel should not read p's packed weights. An operand with no memory counts as aligned.
func (p *Mixed) DecodesInWgmma(info *driver.Info) error {
	if err := p.HasRowsForWgmma(); err != nil {
		return err
	}
	w, size := &p.Matrices[B], p.Weight.Size()
	if !gpu.HalfTypes.Has(p.DType) || !tensor.PackedTypes.Has(p.Weight) || p.Batch.Len() > 1 || p.Across(A) || !p.Aligned(A) ||
		w.Step != 1 || w.Line <= 0 || !gpu.MappableStride(w.Line*size) || bytesOfWeights(p.Weight, p.K)%pair != 0 ||
		gpu.Misalignment(w.Memory, p.Batch.Offsets[B]*size) != 0 {
		return errPackedStrides
	}
	return p.fitsWgmma(info)
}

// HasRowsForWgmma says why p is not for Hopper's kernels, whether or not its weights must be converted for them.
func (p *Mixed) HasRowsForWgmma() error {
	const mostGemvRows = 2
	if p.M <= mostGemvRows && !gpu.HopperForced() {
		return errPackedFewRows
	}
	return nil
}

// chooseAndMultiplyPacked gives the tiles' rows to the weights, since only those can come from registers.
func (e Engine) chooseAndMultiplyPacked(p *Mixed) error {
	p.Transpose()
	s := p.shape()
	plan, _ := packedMenu.Choose(&s, false, e.computeUnits())
	plan.Await = e.await
	return e.wgmmaPacked(&p.Product, p.Weight, &plan)
}

// wgmmaPacked multiplies a product whose A is packed weights.
func (e Engine) wgmmaPacked(p *Product, weight tensor.DType, pl *wgmma.Plan) error {
	var (
		maps   [4]gpu.TensorMap // by operand, and then B's edge
		params wgmmaParams
	)
	s, out, b, epilogue := p.shape(), p.array(Out), p.array(B), p.epilogue()
	s.K = numeric.CeilDiv(s.K, spanStages) // so that steps count spans
	v := packedVariant(weight, pl.Tile)
	v.BF16, v.Transposed = p.DType == tensor.BF16, p.Across(Out)
	params.schedule.Set(pl, &s)
	params.a.SetPacked(pl, &s)
	weights := gpu.Tiling{
		Memory: p.Matrices[A].Memory, Offset: p.Batch.Offsets[A] * weight.Size(), Width: pair, Rank: 2,
		Shape:   [gpu.MaxMapRank]int{bytesOfWeights(weight, p.K) / pair, p.M},
		Strides: [gpu.MaxMapRank]int{1, p.Matrices[A].Line * weight.Size() / pair},
		Box:     [gpu.MaxMapRank]int{slotPitch(weight) / pair, pl.Height},
	}
	if err := e.Queue.MapTensor(&maps[A], &weights); err != nil {
		return err
	}
	if err := e.setFactor(&params.b, &maps[B], &maps[B+1], &b, B, false, pl, &s); err != nil {
		return err
	}
	if err := params.results.Set(e.Queue, &maps[Out], &out, &v, &epilogue, &s); err != nil {
		return err
	}
	return wgmma.Launch(e.Queue, packedKernels, &v, &params.schedule, maps[:], &params, out.Memory, p.Bias.Memory, p.Other)
}
