package gemm

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A work-item holds a square of sums with one of these sides.
const (
	smallSpan = 4
	largeSpan = 8
)

// The panels of every variant fit in the 32 KiB that OpenCL promises, which rules out large tiles of wide types.
var (
	wideTypes  = tensor.SetOf(tensor.F64, tensor.I64)
	wideTiles  = declare("tiled", "", wideTypes, gpu.Define("SPAN", smallSpan), "DEPTH=8")
	smallTiles = declare("tiled", "-small", Types&^wideTypes, gpu.Define("SPAN", smallSpan), "DEPTH=16")
	largeTiles = declare("tiled", "-large", tensor.FloatTypes&^wideTypes, gpu.Define("SPAN", largeSpan), "DEPTH=8")
)

// tileSide mirrors TILE in kernels/tiled.cl.
func tileSide(groupSize, span int) int { return max(span<<(log2(groupSize)/2), 8) }

func (e Engine) tiled(p *Product) error {
	kernel, span := smallTiles[p.DType], smallSpan
	if wideTypes.Has(p.DType) {
		kernel = wideTiles[p.DType]
	} else if large := largeTiles[p.DType]; large != nil && e.prefersLargeTiles(p) {
		kernel, span = large, largeSpan
	}
	f, err := e.Queue.Function(kernel)
	if err != nil {
		return err
	}
	side := tileSide(f.GroupSize, span)
	splits := splitsToFill(p.blocks(side, side), e.Queue.GroupsToFill(f, 2, 0), p.K, 128)
	return e.launch(p, plan{
		function: f, height: side, width: side, laneBits: log2(f.GroupSize), splits: splits, longest: gpu.TileAccumLength(p.DType.Size()),
	})
}

// prefersLargeTiles compares the work of the busiest compute unit, for tiles of 128×128 and of 64×64.
func (e Engine) prefersLargeTiles(p *Product) bool {
	const largeCost = 2.8 // in small tiles, as measured on an H100 with and without tensor cores
	waves := func(side int) float64 { return float64(numeric.CeilDiv(p.blocks(side, side), e.Queue.ComputeUnits())) }
	return largeCost*waves(128) < waves(64)
}
