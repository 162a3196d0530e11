package conv

import (
	"math/bits"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/tensor"
)

var wgmmaKernels = wgmma.Declare(gpu.Module{Name: "conv_wgmma", Files: sources, Source: "kernels/wgmma.cu"}, "convolve", 1)

// These mirror the structs in kernels/wgmma.cu.
type (
	pixelAxis struct {
		places, taps          gpu.Divisor
		stride, dilation, pad uint32
	}
	wgmmaParams struct {
		weights   wgmma.Factor
		results   wgmma.Results
		groupBias int64
		schedule  wgmma.Schedule
		y, x      pixelAxis
		tapChunks gpu.Divisor
		_         uint32
	}
)

const (
	halfBytes  = 2
	wgmmaDepth = 16 // the channels of one instruction
)

func (c convolution) onHopper() error {
	pixels, weights := factorOf(&c.src, 1, c.Groups), factorOf(&c.Weights, 0, c.Groups)
	channels := c.widenedInputs(!pixels.mappable())
	for _, f := range [...]*factor{&weights, &pixels} {
		if channels > f.shape[0] || !f.mappable() {
			if err := c.pack(f, channels); err != nil {
				return err
			}
		}
	}
	room := axesPool.Get().(*axes)
	defer axesPool.Put(room)
	c.Weights.Shape = append(room[0][:0], c.Weights.Shape[0], channels, c.Taps[0], c.Taps[1])

	plan := c.planWgmma(c.Queue.ComputeUnits())
	if !plan.throughScratch {
		return c.launchWgmma(&plan, &pixels, &weights)
	}
	return c.throughScratch(true, func(c convolution) error { return c.launchWgmma(&plan, &pixels, &weights) })
}

// pixelTiling describes the pixels to TMA, in boxes of so many places.
func (c *convolution) pixelTiling(pixels *factor, places int) gpu.Tiling {
	t := gpu.Tiling{
		Memory: pixels.memory, Offset: pixels.offset * halfBytes, Width: halfBytes, Rank: c.pixelRank(), Shape: pixels.shape, Strides: pixels.strides,
		Box: [gpu.MaxMapRank]int{c.chunk(), places}, Swizzle: c.chunk() * halfBytes, Im2col: true,
	}
	for axis, dim := range t.Shape {
		if dim == 1 {
			t.Strides[axis] = gpu.VectorBytes / halfBytes
		}
	}
	for axis := range 2 {
		t.Lower[1-axis], t.Upper[1-axis] = c.corners(axis)
		t.Steps[2-axis] = c.Strides[axis]
	}
	return t
}

// resultArray returns the output as a batch of matrices.
func (c *convolution) resultArray(p *wgmmaPlan) (out wgmma.Array) {
	places, outputs := p.places(), c.groupOutputs()
	placeStride, _ := c.placeStride(p.byImage)
	out = wgmma.Array{Memory: c.dst.Memory, Origin: c.dst.Offset, Lines: outputs, Length: places, Pitch: c.dst.Strides[1], Step: placeStride}
	if c.dst.Strides[1] == 1 {
		out.Lines, out.Length, out.Pitch, out.Step = places, outputs, placeStride, 1
	}
	for axis, stride := range [...]int{outputs * c.dst.Strides[1], c.dst.Strides[0]} {
		if p.shape.Batch[axis] > 1 {
			out.Batch[axis] = stride
		}
	}
	return out
}

// mapFilters describes the weights in f, and fills the maps for whole boxes of filters and for those that are left over.
func (c *convolution) mapFilters(f *wgmma.Factor, whole, last *gpu.TensorMap, weights *factor, p *wgmmaPlan) error {
	filters := wgmma.Array{Memory: weights.memory, Origin: weights.offset, Lines: c.groupOutputs(), Length: c.terms(), Pitch: weights.strides[3], Step: 1}
	shape := p.shape
	if c.Groups > 1 {
		filters.Batch[0] = weights.strides[4]
	}
	if c.chunk() == wgmma.Depth && c.taps() > 1 {
		filters.Length, shape.Batch[2] = c.groupInputs(), c.taps()
		filters.Batch[2], _ = joinAxes(weights.shape[1:3], weights.strides[1:3])
	}
	box := p.Width / p.Down
	if p.placesAreColumns {
		box = p.Height / p.Across
	}
	if err := filters.MapEdge(c.Queue, last, &shape, box); err != nil {
		return err
	}
	if p.placesAreColumns {
		return f.SetA(c.Queue, whole, &filters, false, &p.Plan, &shape)
	}
	return f.SetB(c.Queue, whole, &filters, false, &p.Plan, &shape)
}

// kind returns the bits of the kernel's setting of that name.
func (c *convolution) kind(p *wgmmaPlan) int {
	chunkBits, shortfall := bits.TrailingZeros(uint(wgmma.Depth/c.chunk())), numeric.RoundUp(c.paddedTerms(), wgmma.Depth)-c.paddedTerms()
	return numeric.OneIf(p.placesAreColumns) | numeric.OneIf(c.Groups > 1)<<1 | chunkBits<<2 | shortfall/wgmmaDepth<<4
}

func (c *convolution) launchWgmma(p *wgmmaPlan, pixels, weights *factor) error {
	var maps [4]gpu.TensorMap
	along := func(axis int) pixelAxis {
		return pixelAxis{
			gpu.NewDivisor(c.dst.Shape[2+axis]), gpu.NewDivisor(c.Taps[axis]), uint32(c.Strides[axis]), uint32(c.Dilations[axis]), uint32(c.Pads[axis]),
		}
	}
	params := wgmmaParams{
		groupBias: int64(c.groupOutputs() * c.biasStride()), y: along(0), x: along(1),
		tapChunks: gpu.NewDivisor(c.tapChunks()),
	}
	params.schedule.Set(&p.Plan, &p.shape)

	out := c.resultArray(p)
	v := wgmma.Variant{Tile: p.Tile, BF16: c.DType == tensor.BF16, Transposed: p.shape.Transposed}
	v.Kind = c.kind(p)
	epilogue := wgmma.Epilogue{BiasOrigin: c.Bias.Offset, BiasStep: c.biasStride(), BiasByRow: p.placesAreColumns, Activation: c.Activation}
	if c.Residual != nil {
		epilogue.Combine, epilogue.Other, epilogue.OtherShift = numeric.AddThenActivate, c.Residual, c.ResidualShift
	}
	if err := params.results.Set(c.Queue, &maps[0], &out, &v, &epilogue, &p.shape); err != nil {
		return err
	}

	if err := c.mapFilters(&params.weights, &maps[2], &maps[3], weights, p); err != nil {
		return err
	}
	boxPlaces := p.Height / p.Across
	if p.placesAreColumns {
		boxPlaces = p.Width / p.Down
	}
	tiling := c.pixelTiling(pixels, boxPlaces)
	if err := c.Queue.MapTensor(&maps[1], &tiling); err != nil {
		return err
	}
	return wgmma.Launch(c.Queue, wgmmaKernels, &v, &params.schedule, maps[:], &params, c.dst.Memory, c.Bias.Memory, c.Residual)
}
