package gpu

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
)

// WorkSizes gives a grid as OpenCL's global and local sizes, and returns the number of axes in use.
// Its error reads on from the name of the kernel, whose groups hold at most maxGroupSize work-items.
func WorkSizes(global, local *[3]uintptr, grid *driver.Grid, maxGroupSize int) (axes int, err error) {
	if grid.SharedMemory != 0 {
		return 0, errs.Argumentf("must declare its local memory: Grid.SharedMemory is for CUDA")
	}
	axes = 1
	items := 1
	for axis := range global {
		groups, size := cmp.Or(grid.Groups[axis], 1), cmp.Or(grid.GroupSize[axis], 1)
		items *= size
		if groups < 0 || size < 0 || size > maxGroupSize || items > maxGroupSize || groups > math.MaxInt/size {
			return 0, errs.Argumentf("cannot run on %v: its groups hold at most %d work-items", *grid, maxGroupSize)
		}
		global[axis], local[axis] = uintptr(groups*size), uintptr(size)
		if global[axis] > 1 {
			axes = axis + 1
		}
	}
	return axes, nil
}
