package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

func declareTiled(name string, pointwise bool) *kernels {
	return declare(gpu.Module{
		Name: name, Source: "tiled.cl", GroupSize: 128, Heavy: true, Defines: []string{gpu.Define("POINTWISE", oneIf(pointwise))},
	}, "convolve", floats[:])
}

var tiledKernels, pointwiseKernels = declareTiled("conv_tiled", false), declareTiled("conv_pointwise", true)

type tiledParams struct {
	layer
	channelTiles, groups, parts gpu.Divisor
	terms, partTerms, places    uint32
}

func (c *convolution) tiled() error {
	const (
		partGrain = 32 // a multiple of DEPTH
		resident  = 3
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
	parts, partTerms := c.cut(c.terms(), 1, partGrain, tiles, resident)
	p := tiledParams{
		c.layer(), gpu.NewDivisor(channelTiles), gpu.NewDivisor(c.Groups), gpu.NewDivisor(parts),
		uint32(c.terms()), uint32(partTerms), uint32(places),
	}
	return c.inParts(&p.layer, parts, func(memory driver.Memory) error {
		return gpu.Launch(c.Queue, f, tiles*parts, &p, c.dst.Memory, c.src.Memory, c.Weights.Memory, c.Bias.Memory, memory)
	})
}
