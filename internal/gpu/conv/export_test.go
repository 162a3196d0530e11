package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/wgmma"
)

// ForceTiles gives every call on Hopper one plan, until restore is called.
func ForceTiles(p wgmma.Plan, placesAreColumns bool) (restore func()) {
	old := chooseTiles
	chooseTiles = func(_ wgmma.Shape, columns bool, _ int) (wgmma.Plan, float64) {
		return p, 1e6 * float64(flag(columns != placesAreColumns))
	}
	return func() { chooseTiles = old }
}

// PixelTiling returns how TMA is told of one image and its windows.
func PixelTiling(image, places [2]int, w Window) gpu.Tiling {
	c := convolution{Window: w, Filter: Filter{Groups: 1}, dst: gpu.Operand{Shape: []int{1, 8, places[0], places[1]}}}
	c.src = gpu.Operand{Shape: []int{1, 8, image[0], image[1]}, Region: driver.Region{Strides: []int{0, 1, 8 * image[1], 8}}}
	pixels := factorOf(&c.src, 1, 1)
	return c.pixelTiling(&pixels, 128)
}
