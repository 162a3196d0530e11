package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// See kernels/strip.h.
const (
	stripOutputs  = 32
	mostSlab      = 8
	mostStripTaps = 81
)

func declareStrips(m gpu.Module, entry string) *gpu.KernelSet {
	m.GroupSize = 128
	return declare(m, entry, tunedTypes)
}

var depthwiseStrips = declareStrips(gpu.Module{
	Name: "conv_depthwise_strips", Source: "depthwise_strips.cl", Heavy: true,
	Defines: []string{gpu.Define("MOST_SLAB", mostSlab), gpu.Define("MOST_TAPS", mostStripTaps)},
}, "convolve")

func (e Engine) suitsStrips(k *gpu.KernelSet, dst, src *gpu.Operand, w *Window) bool {
	return k[e.DType] != nil && w.Taps[0] <= mostStripTaps/w.Taps[1] && hasChannelVectors(src, src.Shape[1]) && hasChannelVectors(dst, dst.Shape[1])
}

func (e Engine) launchStrips(k *gpu.KernelSet, dst *gpu.Operand, w *Window, l layer, memory ...driver.Memory) error {
	f, err := e.function(k)
	if err != nil {
		return err
	}
	lanes := gpu.VectorBytes / e.DType.Size()
	vectors, down := dst.Shape[1]/lanes, numeric.CeilDiv(dst.Shape[2], stripOutputs/lanes)
	slab := evenly(vectors, min(mostSlab, f.GroupSize))
	slabs, groupStrips := numeric.CeilDiv(vectors, slab), f.GroupSize/slab
	p := struct {
		layer
		slab, slabs, down gpu.Divisor
		groupStrips       uint32
	}{l, gpu.NewDivisor(slab), gpu.NewDivisor(slabs), gpu.NewDivisor(down), uint32(groupStrips)}
	grid := gpu.LongGrid{
		Groups: slabs * numeric.CeilDiv(dst.Shape[0]*down*dst.Shape[3], groupStrips),
		Cycles: gpu.TileCycles(e.DType.Size(), f.GroupSize*stripOutputs, 1, w.Taps[0]*w.Taps[1]),
	}
	return gpu.LaunchLong(e.Queue, f, grid, &p, &p.firstGroup, memory...)
}
