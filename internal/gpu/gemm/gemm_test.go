package gemm_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

var sweep = flag.Bool("sweep", false, "try every dtype and group size on a device that is slow to compile for")

// shapes cross the edges of every block, and reach each kernel with k whole and split.
var shapes = []shape{
	{1, 1, 1, 1}, {1, 1, 1, 70001}, {2, 1, 300, 200}, {1, 301, 1, 1030}, {3, 3, 133, 70}, {1, 7, 9, 9001}, {500, 4, 3, 5},
	{1, 130, 13, 333}, {2, 3, 5, 0}, {1, 20, 30, 0}, {1, 40, 50, 1},
	{5, 64, 64, 64}, {3, 49, 56, 40}, {1, 17, 65, 129}, {1, 33, 31, 2100},
	{1, 32, 72, 384}, {3, 9, 14, 260}, {1, 5, 21, 1540}, {1, 17, 18, 70001},
}

// largeShapes fill a large GPU, and so are given its largest tiles.
var largeShapes = []shape{{1, 1921, 2040, 2100}, {2, 1400, 1283, 200}, {130, 128, 128, 24}, {1, 2, 40000, 264}}

// orders has each pair of aligned factors, and then the awkward layouts.
var orders = [][3]order{
	{},
	{gemm.B: {across: true}},
	{gemm.A: {across: true}},
	{gemm.A: {across: true}, gemm.B: {across: true}},
	{{unaligned: true}, {unaligned: true}, {across: true, unaligned: true}},
	{{across: true}, {across: true, unaligned: true}, {unaligned: true}},
	{{backwards: true}, {across: true, backwards: true}, {backwards: true}},
}

func checkShapes(t *testing.T, d *gputest.Device, dt tensor.DType, tensorCores bool, shapes []shape) {
	for i, s := range shapes {
		t.Run(fmt.Sprint(dt, s), func(t *testing.T) {
			for j, o := range orders {
				if slow := int64(s.m)*int64(s.n)*int64(s.k) > 1<<24 && !isGPU(d); slow && !*sweep && j%4 > 0 {
					continue
				}
				trial{shape: s, dtype: dt, orders: o, layer: (i+j)%2 == 0 && tensor.FloatTypes.Has(dt)}.check(t, d, tensorCores)
			}
		})
	}
}

func isGPU(d *gputest.Device) bool { return d.DeviceInfo().Kind == driver.GPU }

func TestProducts(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		types := tensor.SetOf(tensor.F32)
		if isGPU(d) || *sweep {
			types = gemm.Types
		}
		for _, dt := range types.List() {
			if dt != tensor.F64 || slices.Contains(d.DeviceInfo().Features, "fp64") {
				checkShapes(t, d, dt, false, shapes)
			}
		}
	})
}

func TestLargeProducts(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		if !isGPU(d) {
			t.Skip("these need a GPU")
		}
		checkShapes(t, d, tensor.F32, false, largeShapes[1:])
		checkShapes(t, d, tensor.F16, false, largeShapes[1:2])
	})
}

func TestSmallGroups(t *testing.T) {
	if testing.Short() {
		t.Skip("each size is compiled afresh")
	}
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		sizes := []int{2}
		if *sweep {
			sizes = []int{1, 2, 8, 32, 64, 128}
		}
		for _, size := range sizes {
			checkShapes(t, d.WithGroupSize(t, size), tensor.BF16, false, []shape{{2, 3, 133, 70}, {1, 255, 250, 41}})
			if *sweep {
				checkShapes(t, d.WithGroupSize(t, size), tensor.F32, false, []shape{{2, 9, 14, 1540}})
			}
		}
	})
}

func TestBatchPastTheIndexLimit(t *testing.T) {
	defer gpu.LowerIndexLimit(5000)()
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		checkShapes(t, d, tensor.F32, false, []shape{{500, 4, 3, 5}, {7, 49, 56, 40}})
	})
}

func TestLongSumsGoInPieces(t *testing.T) {
	defer gpu.LowerPartialLimit(300)()
	long := []shape{{2, 3, 70, 2000}, {3, 19, 21, 16500}, {1, 140, 17, 16500}}
	gputest.Each(t, func(t *testing.T, d *gputest.Device) { checkShapes(t, d, tensor.F32, false, long) })
	t.Run("tensor", func(t *testing.T) {
		withTensorCores(t, func(t *testing.T, d *gputest.Device, dt tensor.DType) {
			checkShapes(t, d, dt, true, []shape{{1, 70, 19, 65600}})
		})
	})
}

func withTensorCores(t *testing.T, test func(t *testing.T, d *gputest.Device, dt tensor.DType)) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		if d.Platform != "cuda" || !slices.Contains(d.DeviceInfo().Features, "sm_80") {
			t.Skip("tensor cores need CUDA and capability 8.0")
		}
		for _, dt := range gpu.HalfTypes.List() {
			test(t, d, dt)
		}
	})
}

func TestTensorCores(t *testing.T) {
	withTensorCores(t, func(t *testing.T, d *gputest.Device, dt tensor.DType) {
		checkShapes(t, d, dt, true, shapes)
		if !testing.Short() {
			checkShapes(t, d, dt, true, largeShapes)
		}
	})
}

func TestPackingInBlocks(t *testing.T) {
	gemm.LowerPackLimit(t, 64*72)
	withTensorCores(t, func(t *testing.T, d *gputest.Device, dt tensor.DType) {
		checkShapes(t, d, dt, true, []shape{{3, 200, 131, 70}, {2, 131, 200, 70}, {1, 70, 70, 73}})
	})
}
