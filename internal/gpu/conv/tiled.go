package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

func tiledModule(name string, pointwise, channelsLast bool) gpu.Module {
	return gpu.Module{
		Name: name, Source: "tiled.cl", GroupSize: 128, Heavy: true,
		Defines: []string{gpu.DefineFlag("POINTWISE", pointwise), gpu.DefineFlag("CHANNELS_LAST", channelsLast)},
	}
}

// declareFaster leaves the half types without PTX, since nearly every CUDA device gives those to its tensor cores.
func declareFaster(m gpu.Module) *gpu.KernelSet {
	floats := declare(m, "convolve", tensor.SetOf(tensor.F32))
	m.OpenCLOnly = true
	all := declare(m, "convolve", gpu.HalfTypes)
	all[tensor.F32] = floats[tensor.F32]
	return all
}

var (
	tiledKernels        = declare(tiledModule("conv_tiled", false, false), "convolve", tensor.FloatTypes)
	pointwiseKernels    = declareFaster(tiledModule("conv_pointwise", true, false))
	channelsLastKernels = declareFaster(tiledModule("conv_tiled_last", false, true))
)

type tiledParams struct {
	layer
	channelTiles, groups, splits, inputs  gpu.Divisor
	terms, splitTerms, places, outVectors uint32
}

func (c *convolution) tiled() error {
	const (
		splitGrain = 32 // a multiple of DEPTH
		resident   = 3
	)
	k := tiledKernels
	if HasChannelsLast(&c.src) && c.Queue.Has(channelsLastKernels[c.DType]) {
		k = channelsLastKernels
	} else if c.isPointwise() && c.Queue.Has(pointwiseKernels[c.DType]) {
		k = pointwiseKernels
	}
	room := axesPool.Get().(*axes)
	defer axesPool.Put(room)
	if err := c.layFactors(k == channelsLastKernels, room); err != nil {
		return err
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
		c.layer(), gpu.NewDivisor(channelTiles), gpu.NewDivisor(c.Groups), gpu.NewDivisor(splits), gpu.NewDivisor(max(c.groupInputs(), 1)),
		uint32(c.terms()), uint32(splitTerms), uint32(places), uint32(numeric.OneIf(startsVectors(&c.dst, c.groupOutputs()))),
	}
	grid := gpu.LongGrid{Groups: tiles * splits, Cycles: gpu.TileCycles(c.DType.Size(), tileChannels, f.GroupSize, splitTerms)}
	return c.inSplits(&p.layer, splits, func(memory driver.Memory) error {
		return gpu.LaunchLong(c.Queue, f, grid, &p, &p.firstGroup, c.dst.Memory, c.src.Memory, c.Weights.Memory, c.Bias.Memory, c.Residual, memory)
	})
}
