package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/wgmma"
)

// ForceTiles gives every call on Hopper one plan, until restore is called.
// As in [wgmma.Choose], no split is empty, and a tile that ends inside a block has a transposed result.
func ForceTiles(p wgmma.Plan, placesAreColumns bool) (restore func()) {
	old := chooseTiles
	chooseTiles = func(_ convolution, w wgmmaPlan, _ int) (wgmma.Plan, bool) {
		plan := p
		plan.Splits = min(p.Splits, numeric.CeilDiv(w.shape.K, wgmma.Depth))
		return plan, w.placesAreColumns == placesAreColumns && (p.Width%32 == 0 || w.shape.Transposed)
	}
	return func() { chooseTiles = old }
}

// PixelTiling returns how TMA is told of one image and its windows.
func PixelTiling(image, places [2]int, w Window) gpu.Tiling {
	c := convolution{Window: w, Filter: Filter{Groups: 1, Weights: gpu.Operand{Shape: []int{8, 8}}}, dst: gpu.Operand{Shape: []int{1, 8, places[0], places[1]}}}
	c.src = gpu.Operand{Shape: []int{1, 8, image[0], image[1]}, Region: driver.Region{Strides: []int{0, 1, 8 * image[1], 8}}}
	pixels := factorOf(&c.src, 1, 1)
	return c.pixelTiling(&pixels, 128)
}

// A Tiles is the plan of a call on Hopper.
type Tiles struct {
	wgmma.Plan
	wgmma.Shape
	PlacesAreColumns bool
	Inputs, Chunk    int
}

// PlanTiles plans a call on 132 compute units. The operands need only their shapes and strides.
func PlanTiles(dst, src gpu.Operand, w Window, f Filter) Tiles {
	c := convolution{dst: dst, src: src, Window: w, Filter: f}
	pixels := factorOf(&src, 1, f.Groups)
	c.Weights.Shape = []int{f.Weights.Shape[0], c.widenedInputs(!pixels.mappable())}
	p := c.planWgmma(132)
	return Tiles{p.Plan, p.shape, p.placesAreColumns, c.groupInputs(), c.chunk()}
}
