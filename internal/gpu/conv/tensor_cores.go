package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// The tile of kernels/tensor_cores.cl. On an H100, half the warps with twice the places each are slightly slower:
// they multiply faster, but hide less of the staging.
const (
	tileChannels   = 64
	tileWarps      = 8
	warpPlaces     = 32
	tilePlaces     = tileWarps * warpPlaces
	residentGroups = 2

	passingBytes = tileWarps * 16 * (warpPlaces + 8) * 4 // the shared memory that the sums go through on their way out
	stepVectors  = tileChannels / 16 * 32                // of packed weights: one for each lane of each fragment
)

var (
	packWeights = declare(gpu.Module{
		Name: "conv_pack_weights", Source: "pack_weights.cl", GroupSize: 512, Capability: 80,
	}, "pack_weights", gpu.HalfTypes)

	tensorCoreKernels = declare(gpu.Module{
		Name: "conv_tensor_cores", Source: "tensor_cores.cl", GroupSize: 32 * tileWarps, Capability: 80,
		Defines: []string{gpu.Define("WARP_PLACES", warpPlaces), gpu.Define("RESIDENT", residentGroups)},
	}, "convolve", gpu.HalfTypes)
)

func (c *convolution) channelTiles() int { return numeric.CeilDiv(c.groupOutputs(), tileChannels) }

// steps returns the length of a sum: see kernels/blocks.h.
func (c *convolution) steps() int {
	return numeric.CeilDiv(numeric.CeilDiv(c.groupInputs(), blockChannels)*c.taps(), 2)
}

func (c *convolution) packedVectors() int {
	return c.Groups * c.channelTiles() * c.steps() * stepVectors
}

func (c *convolution) packedWeights(l *layer) (driver.Memory, error) {
	f, err := c.function(packWeights)
	if err != nil {
		return nil, err
	}
	packed, err := c.Scratch.Alloc(c.packedVectors() * gpu.VectorBytes)
	if err != nil {
		return nil, err
	}
	p := struct {
		layer
		steps, channelTiles, taps       gpu.Divisor
		vectors, inputStride, tapStride uint32
	}{*l, gpu.NewDivisor(c.steps()), gpu.NewDivisor(c.channelTiles()), gpu.NewDivisor(c.taps()), uint32(c.packedVectors()), uint32(c.taps()), 1}
	if HasChannelsLast(&c.Weights) {
		p.inputStride, p.tapStride = 1, uint32(c.groupInputs())
	}
	return packed, gpu.Launch(c.Queue, f, numeric.CeilDiv(c.packedVectors(), f.GroupSize), &p, packed, c.Weights.Memory)
}

type tensorCoreParams struct {
	layer
	patch                                     patch
	channelTiles, groups, splits              gpu.Divisor
	steps, splitInputs, stageInputs, zeroCell uint32
	inVectors, outVectors, _                  uint32
}

func (c *convolution) onTensorCores(plan *patchPlan) error {
	const leastSplitSteps = 16 // fewer do not repay the pass over the splits
	f, err := c.function(tensorCoreKernels)
	if err != nil {
		return err
	}
	tiles := plan.tiles(c.dst.Shape[0]) * c.channelTiles() * c.Groups
	shared := max(plan.sharedBytes(c.taps()), passingBytes)
	groups := c.Queue.GroupsToFill(f, residentGroups, shared)
	splits, splitInputs := c.splitK(c.groupInputs(), c.taps(), 2*blockChannels*numeric.CeilDiv(leastSplitSteps, c.taps()), tiles, groups)
	p := tensorCoreParams{
		layer: c.layer(), patch: plan.params(),
		channelTiles: gpu.NewDivisor(c.channelTiles()), groups: gpu.NewDivisor(c.Groups), splits: gpu.NewDivisor(splits),
		steps: uint32(c.steps()), splitInputs: uint32(splitInputs), stageInputs: uint32(plan.blocks * blockChannels),
		zeroCell:   uint32(plan.blocks * plan.cells()),
		inVectors:  uint32(numeric.OneIf(startsVectors(&c.src, c.groupInputs()))),
		outVectors: uint32(numeric.OneIf(splits == 1 && hasChannelVectors(&c.dst, c.groupOutputs()))),
	}
	packed, err := c.packedWeights(&p.layer)
	if err != nil {
		return err
	}
	grid := gpu.LongGrid{
		Groups: tiles * splits, Shared: shared, Cycles: gpu.TileCycles(c.DType.Size(), tileChannels, tilePlaces, splitInputs*c.taps()),
	}
	return c.inSplits(&p.layer, splits, func(memory driver.Memory) error {
		return gpu.LaunchLong(c.Queue, f, grid, &p, &p.firstGroup, c.dst.Memory, c.src.Memory, packed, c.Bias.Memory, c.Residual, memory)
	})
}
