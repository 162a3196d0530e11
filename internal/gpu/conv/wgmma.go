package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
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
		tapSteps  gpu.Divisor
		grouped   uint32
	}
)

const halfBytes = 2

// A factor is the images or the filters, with their axes in the order of the pixels' map: channel, x, y, image or
// output, and group.
type factor struct {
	memory         driver.Memory
	offset         int
	shape, strides [gpu.MaxMapRank]int
}

// factorOf divides an axis of o into groups.
func factorOf(o *gpu.Operand, axis, groups int) factor {
	shape := [4]int(o.Shape)
	shape[axis] /= groups
	return factor{
		o.Memory, o.Offset,
		[...]int{shape[1], shape[3], shape[2], shape[0], groups},
		[...]int{o.Strides[1], o.Strides[3], o.Strides[2], o.Strides[0], shape[axis] * o.Strides[axis]},
	}
}

// mappable reports whether TMA can address f.
func (f *factor) mappable() bool {
	for axis := 1; axis < len(f.shape); axis++ {
		if f.shape[axis] > 1 && (f.strides[axis] == 0 || !gpu.MappableStride(f.strides[axis]*halfBytes)) {
			return false
		}
	}
	return (f.strides[0] == 1 || f.shape[0] == 1) && gpu.Misalignment(f.memory, f.offset*halfBytes) == 0
}

// pack replaces f with a mappable copy, whose pixels start at whole sectors.
func (e Engine) pack(f *factor) (err error) {
	const sectorHalves = 16
	packed, size := factor{shape: f.shape}, numeric.RoundUp(f.shape[0], sectorHalves)
	packed.strides[0] = 1
	for axis := 1; axis < len(f.shape); axis++ {
		packed.strides[axis] = size
		size *= f.shape[axis]
	}
	if packed.memory, err = e.Scratch.Alloc(size * halfBytes); err != nil {
		return err
	}
	strides := axesPool.Get().(*axes)
	defer axesPool.Put(strides)
	*strides = axes{packed.strides, f.strides}
	err = movement.Copy(e.Queue, halfBytes, f.shape[:], driver.Region{Memory: packed.memory, Strides: strides[0][:]},
		driver.Region{Memory: f.memory, Offset: f.offset, Strides: strides[1][:]})
	*f = packed
	return err
}

func (c *convolution) onHopper() error {
	pixels, weights := factorOf(&c.src, 1, c.Groups), factorOf(&c.Weights, 0, c.Groups)
	if !weights.mappable() {
		if err := c.pack(&weights); err != nil {
			return err
		}
	}
	if !pixels.mappable() {
		if err := c.pack(&pixels); err != nil {
			return err
		}
	}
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
		Box: [gpu.MaxMapRank]int{wgmma.Depth, places}, Swizzle: wgmma.Depth * halfBytes, Im2col: true,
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

// resultArray returns the output as a batch of matrices, and whether their lines are the places.
func (c *convolution) resultArray(p *wgmmaPlan) (out wgmma.Array, byPlace bool) {
	places, outputs := p.places(), c.groupOutputs()
	placeStride, _ := c.placeStride(p.byImage)
	out = wgmma.Array{Memory: c.dst.Memory, Origin: c.dst.Offset, Lines: outputs, Length: places, Pitch: c.dst.Strides[1], Step: placeStride}
	if byPlace = c.dst.Strides[1] == 1; byPlace {
		out.Lines, out.Length, out.Pitch, out.Step = places, outputs, placeStride, 1
	}
	for axis, stride := range [...]int{outputs * c.dst.Strides[1], c.dst.Strides[0]} {
		if p.shape.Batch[axis] > 1 {
			out.Batch[axis] = stride
		}
	}
	return out, byPlace
}

func (c *convolution) launchWgmma(p *wgmmaPlan, pixels, weights *factor) error {
	var maps [3]gpu.TensorMap
	along := func(axis int) pixelAxis {
		return pixelAxis{
			gpu.NewDivisor(c.dst.Shape[2+axis]), gpu.NewDivisor(c.Taps[axis]), uint32(c.Strides[axis]), uint32(c.Dilations[axis]), uint32(c.Pads[axis]),
		}
	}
	params := wgmmaParams{
		groupBias: int64(c.groupOutputs() * c.biasStride()), y: along(0), x: along(1),
		tapSteps: gpu.NewDivisor(c.tapSteps()), grouped: flag(c.Groups > 1),
	}
	params.schedule.Set(&p.Plan, &p.shape)

	out, byPlace := c.resultArray(p)
	v := wgmma.Variant{Tile: p.Tile, BF16: c.DType == tensor.BF16, Transposed: byPlace == p.placesAreColumns}
	epilogue := wgmma.Epilogue{BiasOrigin: c.Bias.Offset, BiasStep: c.biasStride(), BiasByRow: p.placesAreColumns, Activation: c.Activation}
	if c.Residual != nil {
		epilogue.Combine, epilogue.Other, epilogue.OtherShift = numeric.AddThenActivate, c.Residual, c.ResidualShift
	}
	if err := params.results.Set(c.Queue, &maps[0], &out, &v, &epilogue, &p.shape); err != nil {
		return err
	}

	filters := wgmma.Array{Memory: weights.memory, Origin: weights.offset, Lines: c.groupOutputs(), Length: c.groupInputs(), Pitch: weights.strides[3], Step: 1}
	filterShape := p.shape
	filterShape.Batch[2] = c.taps()
	if c.Groups > 1 {
		filters.Batch[0] = weights.strides[4]
	}
	if c.taps() > 1 {
		filters.Batch[2], _ = joinAxes(weights.shape[1:3], weights.strides[1:3])
	}
	var err error
	boxPlaces := p.Height / p.Across
	if p.placesAreColumns {
		v.Kind, boxPlaces = 1, p.Width/p.Down
		err = params.weights.SetA(c.Queue, &maps[2], &filters, false, &p.Plan, &filterShape)
	} else {
		err = params.weights.SetB(c.Queue, &maps[2], &filters, false, &p.Plan, &filterShape)
	}
	if err != nil {
		return err
	}
	tiling := c.pixelTiling(pixels, boxPlaces)
	if err := c.Queue.MapTensor(&maps[1], &tiling); err != nil {
		return err
	}
	return wgmma.Launch(c.Queue, wgmmaKernels, &v, &params.schedule, maps[:], &params, c.dst.Memory, c.Bias.Memory, c.Residual)
}
