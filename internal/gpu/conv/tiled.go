package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

func declareTiled(name string, pointwise bool) *gpu.KernelSet {
	return declare(gpu.Module{
		Name: name, Source: "tiled.cl", GroupSize: 128, Heavy: true, Defines: []string{gpu.DefineFlag("POINTWISE", pointwise)},
	}, "convolve", tensor.FloatTypes)
}

var tiledKernels, pointwiseKernels = declareTiled("conv_tiled", false), declareTiled("conv_pointwise", true)

type tiledParams struct {
	layer
	channelTiles, groups, splits gpu.Divisor
	terms, splitTerms, places    uint32
}

func (c *convolution) tiled() error {
	const (
		splitGrain = 32 // a multiple of DEPTH
		resident   = 3
	)
	k := tiledKernels
	if c.isPointwise() {
		k = pointwiseKernels
	}
	f, err := c.function(k)
	if err != nil {
		return err
	}
	tileChannels := 8 * min(8, f.GroupSize)
	places, channelTiles := c.dst.Len()/c.dst.Shape[1], numeric.CeilDiv(c.groupOutputs(), tileChannels)
	tiles := numeric.CeilDiv(places, f.GroupSize) * channelTiles * c.Groups
	splits, splitTerms := c.splitK(c.terms(), 1, splitGrain, tiles, c.Queue.GroupsToFill(f, resident, 0))
	p := tiledParams{
		c.layer(), gpu.NewDivisor(channelTiles), gpu.NewDivisor(c.Groups), gpu.NewDivisor(splits),
		uint32(c.terms()), uint32(splitTerms), uint32(places),
	}
	grid := gpu.LongGrid{Groups: tiles * splits, Cycles: gpu.TileCycles(c.DType.Size(), tileChannels, f.GroupSize, splitTerms)}
	return c.inSplits(&p.layer, splits, func(memory driver.Memory) error {
		return gpu.LaunchLong(c.Queue, f, grid, &p, &p.firstGroup, c.dst.Memory, c.src.Memory, c.Weights.Memory, c.Bias.Memory, c.Residual, memory)
	})
}
