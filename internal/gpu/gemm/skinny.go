package gemm

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

const (
	skinnyRows    = 4    // in a block of a product that has more than one
	loadsInFlight = 4    // IN_FLIGHT in kernels/skinny.cl
	busyItems     = 1024 // work-items that keep a compute unit's loads busy

	// skinnyAccumLength leaves room in an accumulator for the terms after the last whole vector.
	skinnyAccumLength = gpu.AccumLength - splitGrain
)

// skinnyKernels are indexed by whether blocks have several rows, and whether B's vectors run across its lines.
var skinnyKernels = [2][2]*gpu.KernelSet{
	{declare("skinny", "-1-along", Types, "ROWS=1", "ACROSS=0"), declare("skinny", "-1-across", Types, "ROWS=1", "ACROSS=1")},
	{
		declare("skinny", "-4-along", Types, gpu.Define("ROWS", skinnyRows), "ACROSS=0"),
		declare("skinny", "-4-across", Types, gpu.Define("ROWS", skinnyRows), "ACROSS=1"),
	},
}

func (e Engine) isSkinny(p *Product) bool {
	limit := 4 * skinnyRows
	if e.TensorCores && max(p.M, p.N) > limit {
		limit = skinnyRows
	}
	return min(p.M, p.N) <= limit && p.blocks(1, 1) <= gpu.IndexLimit()
}

func (e Engine) skinny(p *Product) error {
	if p.N < p.M {
		p.Transpose()
	}
	across := p.Across(B)
	f, err := e.Queue.Function(skinnyKernels[numeric.OneIf(p.M > 1)][numeric.OneIf(across)][p.DType])
	if err != nil {
		return err
	}
	pl := plan{function: f, height: 1, width: 1}
	if p.M > 1 {
		pl.height = skinnyRows
	}
	// A warp should read long runs of B: of one line, or else of the neighbouring lines of many blocks.
	steps, lanes := gpu.VectorBytes/p.DType.Size(), 16
	if across {
		pl.width, steps, lanes = steps, 1, 2
	}
	// More work-items come from a longer run for each block where that keeps the reads dense, and else from splits.
	blocks, want := p.blocks(pl.height, pl.width), min(busyItems*e.Queue.ComputeUnits(), e.Queue.ItemsToFill())
	if !across || p.N <= 8*pl.width {
		lanes = max(lanes, want/blocks)
	} else {
		lanes = max(lanes, min(want/blocks/maxSplits, 16))
	}
	if !across {
		lanes = max(lanes, 2*numeric.CeilDiv(p.K, skinnyAccumLength)-1)
	}
	pl.laneBits = log2(max(min(lanes, p.K/(steps*loadsInFlight), f.GroupSize), 1))
	pl.splits = splitsToFill(blocks<<pl.laneBits, want, p.K, 2*loadsInFlight*steps<<pl.laneBits)
	pl.longest = skinnyAccumLength << pl.laneBits
	return e.launch(p, pl)
}
