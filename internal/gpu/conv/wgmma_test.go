package conv_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/conv"
	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/tensor"
)

// onHopper gives every call of a test to Hopper's kernel.
func onHopper(t *testing.T, test func(target)) {
	defer gpu.ForceHopper()()
	eachTarget(t, func(t target) {
		if !slices.Contains(t.device.Info().Features, gpu.HopperFeature) || !gpu.HalfTypes.Has(t.dtype) {
			t.Skip("wgmma needs CUDA, capability 9.0 and a half type")
		}
		t.kernel = "cuda/window-wgmma"
		test(t)
	})
}

// inPlace are the layouts that kernels take with no copy by the dispatcher.
var inPlace = []layout{last, lastFramed, lastCropped, denseToLast, lastToDense, dense, framed}

func TestWgmmaLayers(t *testing.T) {
	onHopper(t, func(on target) {
		for name, l := range layers {
			if l.strides[0] > 8 || l.groups*l.outputs == 1 { // too long for TMA; with margins, its rows have gaps
				continue
			}
			on.run(name, func(t target) {
				for _, how := range inPlace {
					l.verify(t, how)
				}
				l.verify(t, lastCropped, math.Inf(1), math.Inf(-1), math.NaN())
			})
		}
	})
}

func TestWgmmaRandomLayers(t *testing.T) {
	onHopper(t, func(t target) {
		upTo := func(n int) int { return 1 + t.random.IntN(n) }
		for round := range 70 {
			grain := 1 + round%2*7
			layer{upTo(4), upTo(3), upTo(140/grain) * grain, upTo(140/grain) * grain, t.randomWindow(3)}.verify(t, inPlace[round%len(inPlace)])
		}
	})
}

// These have each width of chunk, and each length of a first step. The last has zeros added to its channels.
var chunkedLayers = []layer{
	{2, 1, 16, 24, square(9, 3, 1, 1)}, {2, 2, 16, 24, square(9, 2, 2, 1).dilated(2)}, {2, 1, 16, 24, square(9, 1, 1, 0)},
	{2, 1, 16, 24, window{[2]int{9, 9}, [2]int{1, 7}, [2]int{1, 1}, [2]int{1, 1}, [4]int{0, 3, 0, 3}}},
	{2, 2, 32, 24, square(9, 1, 2, 0)}, {2, 1, 96, 24, square(9, 5, 1, 2)}, {2, 1, 80, 24, square(9, 3, 1, 1)}, {8, 1, 24, 200, square(16, 3, 1, 1)},
}

// These have tiles of their own.
var thinLayers = []layer{{3, 1, 16, 24, square(0, 2, 1, 1).sized(101, 109)}, {1, 2, 16, 40, square(0, 2, 1, 0).sized(131, 129)}}

func TestWgmmaChunks(t *testing.T) {
	onHopper(t, func(t target) {
		for _, l := range slices.Concat(chunkedLayers, thinLayers) {
			l.verify(t, last, math.Inf(1))
			l.verify(t, lastToDense)
		}
	})
}

func TestWgmmaResiduals(t *testing.T) { onHopper(t, verifyResiduals) }

// windowLimits are each at a limit of TMA's corners, offsets or strides.
var windowLimits = []layer{
	{2, 1, 8, 8, square(20, 3, 1, 127).dilated(127)},
	{2, 1, 8, 8, window{[2]int{140, 9}, [2]int{2, 2}, [2]int{8, 1}, [2]int{1, 255}, [4]int{128, 128, 0, 127}}},
	{1, 1, 8, 8, window{[2]int{3, 2}, [2]int{1, 1}, [2]int{1, 1}, [2]int{1, 1}, [4]int{0, 0, 127, 127}}},
	{2, 2, 8, 8, window{[2]int{20, 20}, [2]int{2, 2}, [2]int{1, 1}, [2]int{31, 31}, [4]int{16, 16, 15, 15}}},
	{2, 2, 8, 8, square(41, 3, 8, 2)},
}

func TestWgmmaWindowLimits(t *testing.T) {
	onHopper(t, func(t target) {
		for _, l := range windowLimits {
			l.verify(t, last)
		}
	})
}

// A cluster's last tiles may lie wholly past the images, and its groups fetch each other's pixels.
func TestWgmmaClusters(t *testing.T) {
	onHopper(t, func(on target) {
		tile := map[tensor.DType]wgmma.Tile{tensor.BF16: wgmma.NewTile(128, 192, 1), tensor.F16: wgmma.NewTile(64, 64, 2)}[on.dtype]
		for _, placesAreColumns := range []bool{false, true} {
			for _, cluster := range [][3]int{{1, 1, 1}, {2, 1, 1}, {1, 2, 1}, {2, 2, 1}, {1, 1, 5}, {2, 1, 2}} {
				on.run(fmt.Sprint(placesAreColumns, cluster), func(t target) {
					defer conv.ForceTiles(wgmma.Plan{Tile: tile, Down: cluster[0], Across: cluster[1], Splits: cluster[2]}, placesAreColumns)()
					layer{3, 1, 96, 200, square(0, 3, 1, 1).sized(13, 11)}.verify(t, last)
					layer{3, 2, 72, 40, square(0, 3, 2, 1).sized(23, 31)}.verify(t, denseToLast)
					layer{3, 2, 64, 40, square(0, 3, 1, 1).sized(17, 24)}.verify(t, lastToDense)
					layer{1, 2, 8, 8, square(3, 3, 1, 1)}.verify(t, last)
					layer{2, 1, 16, 136, square(9, 3, 1, 1)}.verify(t, last)
				})
			}
		}
	})
}

// A tile of a transposed result may end inside a block of the epilogue.
func TestWgmmaOddWidths(t *testing.T) {
	onHopper(t, func(t target) {
		for how, placesAreColumns := range map[layout]bool{last: true, lastToDense: false} {
			restore := conv.ForceTiles(wgmma.Plan{Tile: wgmma.NewTile(128, 112, 1), Down: 2, Across: 1, Splits: 1}, placesAreColumns)
			for _, inputs := range []int{16, 96, 64} {
				layer{3, 1, inputs, 136, square(12, 3, 1, 1)}.verify(t, how)
			}
			for _, overwrites := range []bool{false, true} {
				layer{3, 1, 64, 136, square(12, 3, 1, 1)}.verifyResidual(t, how, overwrites)
			}
			restore()
		}
	})
}
