package conv_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/conv"
	"github.com/tenon/tenon/internal/gpu/wgmma"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// These tests need no GPU.

// zeros returns the operands of a call, in each one's layout.
func (l layer) zeros(d *device.Device, ofX, ofWeights, ofOut layout) (inputs []*tensor.Tensor, out *tensor.Tensor) {
	zeros := func(how layout, shape ...int) *tensor.Tensor {
		whole, cut := how.arrange(shape)
		return cut(check.Must(tensor.ZerosOn(d, tensor.BF16, whole...)))
	}
	return []*tensor.Tensor{
		zeros(ofX, l.images, l.groups*l.inputs, l.image[0], l.image[1]), zeros(ofWeights, l.groups*l.outputs, l.inputs, l.taps[0], l.taps[1]),
	}, zeros(ofOut, l.images, l.groups*l.outputs, l.places(0), l.places(1))
}

func TestOnlyHopperGetsWgmma(t *testing.T) {
	later := func(info *driver.Info) { info.Features = append(info.Features, "sm_90", "sm_100") }
	watchdog := func(info *driver.Info) { fake.Hopper(info); info.Watchdog, info.ComputeUnits = true, 1 }
	usual := layer{8, 1, 128, 128, square(28, 3, 1, 1)}
	for name, c := range map[string]struct {
		gpu func(*driver.Info)
		layer
		want string
	}{
		"a usual layer":             {fake.Hopper, usual, "wgmma"},
		"wide groups":               {fake.Hopper, layer{8, 3, 72, 64, square(28, 3, 2, 1)}, "wgmma"},
		"the widest dilation":       {fake.Hopper, layer{1, 1, 64, 64, square(128, 3, 1, 127).dilated(127)}, "wgmma"},
		"a thin layer":              {fake.Hopper, layer{8, 1, 16, 32, square(160, 3, 2, 1)}, "wgmma"},
		"a small thin layer":        {fake.Hopper, layer{1, 1, 16, 32, square(160, 3, 2, 1)}, "mma"},
		"a later GPU":               {later, usual, "mma"},
		"a long launch":             {watchdog, layer{8, 1, 512, 512, square(64, 3, 1, 1)}, "mma"},
		"three channels":            {fake.Hopper, layer{8, 1, 3, 64, square(224, 7, 2, 3)}, "mma"},
		"depthwise":                 {fake.Hopper, layer{8, 128, 1, 1, square(56, 3, 1, 1)}, "mma"},
		"too wide a dilation":       {fake.Hopper, layer{1, 1, 64, 64, square(128, 3, 1, 128).dilated(128)}, "mma"},
		"too wide for groups":       {fake.Hopper, layer{1, 2, 64, 64, square(128, 3, 1, 16).dilated(16)}, "mma"},
		"too long a stride":         {fake.Hopper, layer{8, 1, 64, 64, square(128, 3, 9, 1)}, "mma"},
		"too long a sum for floats": {fake.Hopper, layer{1, 1, 8192, 64, square(8, 3, 1, 1)}, "mma"},
	} {
		d, _ := fake.NewIdle(t, "cuda", c.gpu)
		inputs, _ := c.zeros(d, last, last, last)
		check.Equal(t, name, check.Must(ops.Explain("Conv2D", inputs, c.attributes())).Kernel, "cuda/window-"+c.want)
	}
}

func TestChannelsLastTakesOneLaunch(t *testing.T) {
	d, idle := fake.NewIdle(t, "cuda", fake.Hopper)
	for _, l := range []layer{
		{8, 1, 128, 128, square(28, 3, 1, 1)}, {8, 1, 512, 512, square(7, 3, 1, 1)}, {4, 2, 72, 200, square(31, 3, 2, 1)},
		{8, 1, 256, 64, square(14, 1, 1, 0)}, {8, 144, 1, 1, square(56, 3, 1, 1)},
	} {
		for _, how := range []layout{last, lastCropped} {
			inputs, out := l.zeros(d, how, last, last)
			options := []ops.Option{ops.Into(out), ops.Strides(l.strides[:]...), ops.Pads(l.pads[:]...), ops.Groups(l.groups), ops.Strict()}
			call := func() { check.Must(ops.Conv2D(inputs[0], inputs[1], nil, options...)) }
			call() // loads the kernel
			idle.FailAfter(1)
			call()
			idle.FailAfter(-1)
			check.Equal(t, fmt.Sprint("the allocations of ", l), testing.AllocsPerRun(100, call), 0)
		}
	}
}

// The idle device refuses a map that the driver would.
func TestWgmmaMapsEveryLayout(t *testing.T) {
	defer gpu.ForceHopper()()
	d, _ := fake.NewIdle(t, "cuda", fake.Hopper)
	random := target{random: rand.New(rand.NewPCG(1, 2))}
	upTo := func(n int) int { return 1 + random.random.IntN(n) }
	all := slices.Concat(windowLimits, chunkedLayers, thinLayers)
	for round := range 100 {
		grain := 1 + round%2*7
		all = append(all, layer{upTo(4), upTo(3), upTo(140/grain) * grain, upTo(140/grain) * grain, random.randomWindow(3)})
	}
	for _, l := range all {
		for _, how := range inPlace {
			ofX, ofWeights, _, ofOut := how.operands()
			inputs, out := l.zeros(d, ofX, ofWeights, ofOut)
			if _, err := ops.Call("Conv2D", inputs, l.attributes(), ops.Into(out), ops.Kernel("cuda/window-wgmma")); err != nil {
				t.Fatalf("%+v in layout %d: %v", l, how, err)
			}
			for _, x := range append(inputs, out) {
				x.Release()
			}
		}
	}
}

func (l layer) planTiles(channelsLast bool) conv.Tiles {
	operand := func(n, c, h, w int) gpu.Operand {
		if channelsLast {
			return gpu.Operand{Shape: []int{n, c, h, w}, Region: driver.Region{Strides: []int{h * w * c, 1, w * c, c}}}
		}
		return gpu.Operand{Shape: []int{n, c, h, w}, Region: driver.Region{Strides: []int{c * h * w, h * w, w, 1}}}
	}
	return conv.PlanTiles(operand(l.images, l.groups*l.outputs, l.places(0), l.places(1)), operand(l.images, l.groups*l.inputs, l.image[0], l.image[1]),
		conv.Window{Taps: l.taps, Strides: l.strides, Dilations: l.dilations, Pads: [2]int(l.pads[:2])},
		conv.Filter{Weights: operand(l.groups*l.outputs, l.inputs, l.taps[0], l.taps[1]), Groups: l.groups})
}

func TestChannelsAreWidenedOnlyWhereThatPays(t *testing.T) {
	for name, c := range map[string]struct {
		layer
		last          bool
		inputs, chunk int
	}{
		"whole steps":         {layer{32, 1, 128, 128, square(28, 3, 1, 1)}, false, 128, 64},
		"half steps":          {layer{32, 1, 96, 128, square(28, 3, 1, 1)}, true, 96, 32},
		"a quarter step":      {layer{32, 1, 16, 32, square(160, 3, 1, 1)}, true, 16, 16},
		"whole sectors":       {layer{32, 1, 80, 128, square(28, 3, 1, 1)}, true, 80, 64},
		"copied anyway":       {layer{32, 1, 80, 128, square(28, 3, 1, 1)}, false, 96, 32},
		"half sectors":        {layer{32, 1, 120, 128, square(28, 3, 1, 1)}, true, 128, 64},
		"too small a call":    {layer{1, 1, 120, 128, square(28, 3, 1, 1)}, true, 120, 64},
		"too few outputs":     {layer{64, 1, 120, 32, square(56, 3, 1, 1)}, true, 120, 64},
		"a pointwise product": {layer{64, 1, 1000, 1000, square(14, 1, 1, 0)}, true, 1000, 64},
	} {
		tiles := c.planTiles(c.last)
		check.Equal(t, name, [2]int{tiles.Inputs, tiles.Chunk}, [2]int{c.inputs, c.chunk})
	}
}

// The kernel faults on an empty split, and would overwrite a neighbour with the rest of a block that is not transposed.
func TestTilesAreOnesThatTheKernelCanRun(t *testing.T) {
	random := target{random: rand.New(rand.NewPCG(1, 2))}
	upTo := func(n int) int { return 1 + random.random.IntN(n) }
	for round := range 2000 {
		l := layer{upTo(upTo(200)), upTo(2), 8 * upTo(upTo(60)), 8 * upTo(60), random.randomWindow(2)}
		p := l.planTiles(round%2 == 0)
		steps := numeric.CeilDiv(l.taps[0]*l.taps[1]*numeric.RoundUp(p.Inputs, p.Chunk), wgmma.Depth)
		if p.Splits < 1 || p.Splits > steps || p.Width%32 != 0 && p.Columns > p.Width && !p.Transposed {
			t.Fatalf("%+v has the plan %+v", l, p)
		}
	}
}

// Tiles come in waves of one for each compute unit. Most of their sums should be outputs.
func TestTilesFillTheDevice(t *testing.T) {
	const units = 132
	for _, l := range []layer{
		{64, 1, 128, 128, square(28, 3, 1, 1)}, {64, 1, 512, 512, square(7, 3, 1, 1)}, {8, 1, 320, 320, square(64, 3, 1, 1)},
		{45, 1, 512, 448, square(8, 3, 1, 1)}, {2, 1, 1280, 1280, square(16, 3, 1, 1)}, {32, 1, 32, 64, square(112, 3, 1, 1)}, {32, 1, 16, 32, square(160, 3, 2, 1)},
	} {
		p := l.planTiles(true)
		rows, columns := l.images*l.places(0)*l.places(1), l.outputs
		if p.PlacesAreColumns {
			rows, columns = columns, rows
		}
		groups := numeric.RoundUp(numeric.CeilDiv(rows, p.Height)*numeric.CeilDiv(columns, p.Width)*p.Splits, units)
		if used := float64(rows*columns*p.Splits) / float64(groups*p.Height*p.Width); used < 0.7 {
			t.Errorf("%+v uses %.2f of the tiles in %+v", l, used, p)
		}
	}
}

// TMA walks the box between its corners, a stride at a time. It must meet the first tap of each window, and nothing else.
func TestTMAVisitsEachWindow(t *testing.T) {
	random := target{random: rand.New(rand.NewPCG(1, 2))}
	for range 200 {
		w := random.randomWindow(3)
		tiling := conv.PixelTiling(w.image, [2]int{w.places(0), w.places(1)},
			conv.Window{Taps: w.taps, Strides: w.strides, Dilations: w.dilations, Pads: [2]int(w.pads[:2])})
		for axis := range 2 {
			var got, want []int
			for pixel := tiling.Lower[1-axis]; pixel < tiling.Shape[2-axis]+tiling.Upper[1-axis]; pixel += tiling.Steps[2-axis] {
				got = append(got, pixel)
			}
			for place := range w.places(axis) {
				want = append(want, place*w.strides[axis]-w.pads[axis])
			}
			check.Equal(t, fmt.Sprint("axis ", axis, " of ", w), fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestAPlanKeepsChannelsLastWhereTheyPay(t *testing.T) {
	for name, c := range map[string]struct {
		gpu   func(*driver.Info)
		dtype tensor.DType
		taps  int
		last  int
	}{
		"wgmma":    {fake.Hopper, tensor.BF16, 3, 4},
		"mma.sync": {func(*driver.Info) {}, tensor.F16, 1, 4},
		"no gain":  {fake.Hopper, tensor.F32, 3, 0},
	} {
		d, _ := fake.NewIdle(t, "cuda", c.gpu)
		text := residualBlock(d, c.dtype, c.taps).String()
		if got := strings.Count(text, "channels last"); got != c.last {
			t.Errorf("%s: %d results have their channels last, want %d in\n%s", name, got, c.last, text)
		}
	}
}

// residualBlock plans the start of a ResNet, and its end.
func residualBlock(d *device.Device, dt tensor.DType, taps int) *plan.Plan {
	stem, weights := check.Must(tensor.ZerosOn(d, dt, 64, 3, 7, 7)), check.Must(tensor.ZerosOn(d, dt, 64, 64, taps, taps))
	return check.Must(plan.New(func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		var s tensor.Scope
		pads := ops.Pads(taps/2, taps/2, taps/2, taps/2)
		x := s.Track(ops.MaxPool2D(s.Track(ops.Conv2D(args[0], stem, nil, ops.Strides(2, 2))), []int{3, 3}, ops.Strides(2, 2)))
		y := s.Track(ops.Conv2D(s.Track(ops.Conv2D(x, weights, nil, pads)), weights, nil, pads))
		return []*tensor.Tensor{s.Track(ops.Mean(s.Track(ops.Add(x, y)), ops.Axes(2, 3)))}, s.Err()
	}, check.Must(tensor.Spec(d, dt, 2, 3, 224, 224))))
}
