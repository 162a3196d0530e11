package conv_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/conv"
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
