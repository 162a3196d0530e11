package conv

import (
	"math"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu/wgmma"
)

// A wgmmaPlan is how Hopper's tiles cover a convolution.
type wgmmaPlan struct {
	wgmma.Plan
	shape wgmma.Shape

	placesAreColumns bool // of the tiles, whose rows are then the output channels
	byImage          bool // a tile stays within one image
	throughScratch   bool // the output is made with its channels last, and then copied
}

func (p *wgmmaPlan) places() int {
	if p.placesAreColumns {
		return p.shape.Columns
	}
	return p.shape.Rows
}

// placeStride returns the distance from each place of the output, or of one of its images, to the next, if it is the same for all.
func (c *convolution) placeStride(byImage bool) (int, bool) {
	shape, strides := [...]int{c.dst.Shape[3], c.dst.Shape[2], c.dst.Shape[0]}, [...]int{c.dst.Strides[3], c.dst.Strides[2], c.dst.Strides[0]}
	if byImage {
		shape[2] = 1
	}
	return joinAxes(shape[:], strides[:])
}

// isThin reports whether the layer is like the first few of a network: many places, and a filter over few channels.
func (c *convolution) isThin() bool {
	const leastPlaces, mostOutputs = 1 << 15, 64
	return c.tapChunks() == 1 && c.chunk() < wgmma.Depth && c.taps() > 1 && c.groupOutputs() <= mostOutputs &&
		c.dst.Len()/c.dst.Shape[1]*c.Groups >= leastPlaces
}

// A thin layer's sums are short, so its tiles are long or share a compute unit. All read the same few weights, in pairs.
var (
	thinPlan    = wgmma.Plan{Tile: wgmma.NewTile(64, 256, 1), Down: 1, Across: 2, Splits: 1}
	thinnerPlan = wgmma.Plan{Tile: wgmma.NewTile(128, 32, 2), Down: 2, Across: 1, Splits: 1}
)

// chooseTiles returns the best plan for p's shape, unless its places should run the other way. Tests replace it.
var chooseTiles = func(c convolution, p wgmmaPlan, units int) (wgmma.Plan, bool) {
	switch {
	case !c.isThin():
		plan, _ := wgmma.Choose(&p.shape, false, units)
		return plan, true
	case c.groupOutputs() <= thinnerPlan.Width:
		return thinnerPlan, !p.placesAreColumns
	}
	return thinPlan, p.placesAreColumns
}

// estimate returns the microseconds that p's tiles take. Unlike a product's, they read each pixel many times from the cache,
// and TMA gathers a line of pixels more slowly than one of weights. The figures were fitted to an H200.
func (c *convolution) estimate(p *wgmmaPlan, units int) float64 {
	const products, pixelLine, raggedLine, epilogue, join = 0.58, 0.0019, 0.0045, 1.4, 0.9
	weightLine := 0.0007
	if c.groupOutputs() > p.places() { // fewer tiles share each one
		weightLine = pixelLine
	}
	places, outputs := p.Height, p.Width
	if p.placesAreColumns {
		places, outputs = outputs, places
	}
	gather := pixelLine * float64(1+wgmma.Depth/c.chunk()) / 2
	if c.groupInputs()%c.chunk() != 0 {
		gather += (raggedLine - pixelLine) / float64(c.tapChunks())
	}
	area := float64(places*outputs) / (128 * 256)
	step := max(products*area, gather*float64(places)+weightLine*float64(outputs))
	s := &p.shape
	groups := numeric.CeilDiv(s.Rows, p.Height*p.Down) * p.Down * numeric.CeilDiv(s.Columns, p.Width) * s.Batch[0] * s.Batch[1] * p.Splits
	tile := step*float64(numeric.CeilDiv(s.K, wgmma.Depth*p.Splits)) + area*epilogue
	if p.Splits > 1 {
		tile += join * (1 + area*float64(1+p.Splits))
	}
	return tile * float64(numeric.CeilDiv(groups, units))
}

// planWgmma returns the plan that should be quickest on so many compute units.
func (c *convolution) planWgmma(units int) (best wgmmaPlan) {
	const (
		launchTime         = 2   // in microseconds, as are all times here
		copiedInTime       = 6e5 // elements
		storedSinglyInTime = 5e5
	)
	least := math.Inf(1)
	for _, p := range [...]wgmmaPlan{{}, {byImage: true}, {throughScratch: true}} {
		p.shape = wgmma.Shape{
			Rows: c.dst.Len() / c.dst.Shape[1], Columns: c.groupOutputs(), K: c.paddedTerms(), Batch: [...]int{c.Groups, 1, 1},
			Transposed: !p.throughScratch && c.dst.Strides[1] != 1,
		}
		if p.byImage {
			p.shape.Rows, p.shape.Batch[1] = c.dst.LenFrom(2), c.dst.Shape[0]
		}
		var extra float64
		if _, even := c.placeStride(p.byImage); p.throughScratch {
			extra = launchTime + float64(c.dst.Len())/copiedInTime
		} else if !even {
			continue
		} else if out := c.resultArray(&p); !out.Storable() {
			extra = float64(c.dst.Len()) / storedSinglyInTime
		}
		for range 2 {
			var suits bool
			p.Plan, suits = chooseTiles(*c, p, units)
			if time := c.estimate(&p, units) + extra; suits && time < least {
				best, least = p, time
			}
			p.placesAreColumns = true
			p.shape.Transpose()
		}
		if !p.byImage && extra == 0 {
			break // the others can only add work
		}
	}
	return best
}
