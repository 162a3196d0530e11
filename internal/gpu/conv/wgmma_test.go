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
	defer conv.ForceWgmma()()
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
					layer{3, 1, 72, 200, square(0, 3, 1, 1).sized(13, 11)}.verify(t, last)
					layer{3, 2, 72, 40, square(0, 3, 2, 1).sized(23, 31)}.verify(t, denseToLast)
					layer{3, 2, 64, 40, square(0, 3, 1, 1).sized(17, 24)}.verify(t, lastToDense)
					layer{1, 2, 8, 8, square(3, 3, 1, 1)}.verify(t, last)
				})
			}
		}
	})
}
