package conv

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

const (
	blockChannels = 8  // input channels in a cell
	cellBytes     = 16 // see kernels/patch.h

	// sharedBudget is what every CUDA device gives a group, and leaves a larger one some cache for the weights.
	sharedBudget = 48 << 10
)

// An axisPlan is one axis of a tile and of its patch. It is explained at PatchAxis in kernels/patch.h.
type axisPlan struct {
	tile, tiles, phases, extent int
	phasePixels, tapPhases      int
}

func (a *axisPlan) cells() int { return a.phases * a.extent }

// planAxis stages every pixel that a tile spans, or a separate run of pixels for each tap if that takes less memory.
func (c *convolution) planAxis(axis, tile int) axisPlan {
	taps, stride, dilation := c.Taps[axis], c.Strides[axis], c.Dilations[axis]
	tiles, extent := numeric.CeilDiv(c.dst.Shape[2+axis], tile), tile+(taps-1)*dilation/stride
	if int64(taps)*int64(tile) <= int64(stride)*int64(extent) {
		return axisPlan{tile, tiles, taps, tile, dilation, 1}
	}
	return axisPlan{tile, tiles, stride, extent, 1, dilation}
}

// A patchPlan is the shape of a tile, and how many blocks of its patch are staged at a time.
type patchPlan struct {
	y, x           axisPlan
	images, blocks int
}

func (p *patchPlan) cells() int { return p.images * p.y.cells() * p.x.cells() }

func (p *patchPlan) tiles(images int) int {
	return numeric.CeilDiv(images, p.images) * p.y.tiles * p.x.tiles
}

// sharedBytes counts the patch, the zero cell, and a word for each cell of a block and for each unit.
func (p *patchPlan) sharedBytes(taps int) int {
	return (p.blocks*p.cells()+1)*cellBytes + 4*(p.cells()+p.blocks*taps)
}

// evenly returns the least length that covers n in as few pieces as most does.
func evenly(n, most int) int { return numeric.CeilDiv(n, numeric.CeilDiv(n, most)) }

// planPatch returns the cheapest plan, unless the filter is too large for any.
func (c *convolution) planPatch() (best patchPlan, ok bool) {
	if c.taps() > sharedBudget/cellBytes || c.packedVectors() > sizeLimit() {
		return best, false
	}
	var least float64
	for places := tilePlaces; places >= 16 && !ok; places /= 2 {
		for _, width := range [...]int{evenly(c.dst.Shape[3], places), 64, 32, 16, 8} {
			if width > min(c.dst.Shape[3], places) {
				continue
			}
			var plan patchPlan
			if !c.shapeTile(&plan, places, width) {
				continue
			}
			if cost := c.cost(&plan); !ok || cost < least {
				best, least, ok = plan, cost, true
			}
		}
	}
	return best, ok
}

// shapeTile plans a tile of some width and at most some places, and reports whether its patch fits.
func (c *convolution) shapeTile(p *patchPlan, places, width int) bool {
	height := evenly(c.dst.Shape[2], places/width)
	p.y, p.x, p.images = c.planAxis(0, height), c.planAxis(1, width), evenly(c.dst.Shape[0], places/(width*height))
	blocks := numeric.CeilDiv(c.groupInputs(), blockChannels)
	fitting := (sharedBudget - cellBytes - 4*p.cells()) / (cellBytes*p.cells() + 4*c.taps())
	switch {
	case fitting >= blocks:
		p.blocks = blocks
	case fitting >= 2:
		p.blocks = 2 * evenly(numeric.CeilDiv(blocks, 2), fitting/2) // no step may straddle two stages
	}
	return p.blocks > 0
}

// cost estimates the time of a plan, in units of one tap of one block at one place.
func (c *convolution) cost(p *patchPlan) float64 {
	const (
		perCell = 4
		perRow  = 16 // in cells or places: the sectors at its ends are only partly used
	)
	rows, blocks := p.images*p.y.cells(), numeric.CeilDiv(c.groupInputs(), blockChannels)
	staging := perCell * (p.cells() + perRow*rows)
	storing := tileChannels / blockChannels * perRow * p.images * p.y.tile
	return float64(p.tiles(c.dst.Shape[0])) * (float64(blocks)*float64(tilePlaces*c.taps()+staging) + float64(storing))
}

// These mirror the structs in kernels/patch.h.
type (
	patchAxis struct {
		tile, tiles, phases, extent, cells gpu.Divisor
		phasePixels, tapPhases             uint32
	}
	patch struct {
		y, x   patchAxis
		cells  gpu.Divisor
		images uint32
	}
)

func (a *axisPlan) params() patchAxis {
	by := gpu.NewDivisor
	return patchAxis{by(a.tile), by(a.tiles), by(a.phases), by(a.extent), by(a.cells()), uint32(a.phasePixels), uint32(a.tapPhases)}
}

func (p *patchPlan) params() patch {
	return patch{p.y.params(), p.x.params(), gpu.NewDivisor(p.cells()), uint32(p.images)}
}
