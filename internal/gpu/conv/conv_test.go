package conv_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/platform/opencl"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// A layer is a convolution. Its inputs and outputs are those of one group.
type layer struct {
	images, groups, inputs, outputs int
	window
}

func (l layer) convolve(x, weights array, finish func(sum float64, channel int) float64) array {
	channels, plane, taps := l.groups*l.outputs, l.image[0]*l.image[1], l.taps[0]*l.taps[1]
	y, pixels := newArray(l.images, channels, l.places(0), l.places(1)), l.pixels()
	for i := range y.values {
		image, channel := i/len(pixels)/channels, i/len(pixels)%channels
		in := x.values[(image*l.groups+channel/l.outputs)*l.inputs*plane:]
		filter, sum := weights.values[channel*l.inputs*taps:], 0.0
		for tap, pixel := range pixels[i%len(pixels)] {
			for c := 0; c < l.inputs && pixel >= 0; c++ {
				sum += in[c*plane+pixel] * filter[c*taps+tap]
			}
		}
		y.values[i] = finish(sum, channel)
	}
	return y
}

func (l layer) operands(t target) (x, weights array) {
	return t.integers(l.images, l.groups*l.inputs, l.image[0], l.image[1]), t.integers(l.groups*l.outputs, l.inputs, l.taps[0], l.taps[1])
}

func (l layer) attributes() map[string]any {
	return map[string]any{"strides": l.strides[:], "pads": l.pads[:], "dilations": l.dilations[:], "groups": l.groups}
}

// verify gives every other layout a bias and an activation. The specials are scattered over the input.
func (l layer) verify(t target, how layout, specials ...float64) {
	t.Helper()
	x, weights := l.operands(t)
	for _, special := range specials {
		x.values[t.random.IntN(len(x.values))] = special
	}
	ofX, ofWeights, ofBias, _ := how.operands()
	inputs := []*tensor.Tensor{t.upload(x, ofX), t.upload(weights, ofWeights), nil}
	attrs := l.attributes()
	finish := func(sum float64, _ int) float64 { return sum }
	if how%2 == 1 {
		bias := t.integers(l.groups * l.outputs)
		inputs[2], attrs["activation"] = t.upload(bias, ofBias), "relu"
		finish = func(sum float64, channel int) float64 { return max(sum+bias.values[channel], 0) }
	}
	t.expect("Conv2D", inputs, attrs, l.convolve(x, weights, finish), how, 0)
}

var layers = map[string]layer{
	"ragged tiles":       {3, 1, 19, 70, square(0, 3, 1, 1).sized(23, 29)},
	"long rows":          {1, 1, 9, 17, square(0, 3, 1, 1).sized(3, 531)},
	"many small images":  {23, 1, 24, 33, square(5, 3, 1, 1)},
	"several stages":     {2, 1, 85, 16, square(33, 3, 2, 1)},
	"split-K":            {1, 1, 203, 67, square(7, 3, 1, 1)},
	"stem":               {2, 1, 3, 40, square(0, 7, 2, 3).sized(45, 70)},
	"patches":            {2, 1, 3, 24, square(64, 16, 16, 0)},
	"huge filter":        {1, 1, 2, 14, square(62, 60, 1, 0)},
	"far dilated":        {2, 1, 20, 20, square(30, 3, 1, 12).dilated(12)},
	"grouped":            {2, 3, 11, 66, square(9, 3, 1, 1)},
	"pointwise":          {3, 1, 150, 65, square(13, 1, 1, 0)},
	"pointwise grouped":  {2, 3, 24, 40, square(16, 1, 1, 0)},
	"pointwise strided":  {3, 2, 37, 30, square(14, 1, 2, 0)},
	"pointwise padded":   {1, 1, 16, 16, window{[2]int{6, 6}, [2]int{1, 1}, [2]int{1, 1}, [2]int{1, 1}, [4]int{0, 0, 2, 1}}},
	"depthwise":          {3, 7, 1, 1, square(0, 3, 1, 1).sized(19, 70)},
	"depthwise strided":  {2, 5, 1, 2, square(37, 3, 2, 1)},
	"depthwise 5":        {2, 5, 1, 1, square(18, 5, 1, 2)},
	"depthwise 5 by 2":   {2, 5, 1, 1, square(19, 5, 2, 2)},
	"depthwise aligned":  {2, 5, 1, 1, square(0, 3, 1, 1).sized(13, 24)},
	"depthwise 7":        {2, 5, 1, 1, square(14, 7, 1, 3)},
	"depthwise dilated":  {2, 5, 1, 1, square(21, 3, 1, 2).dilated(2)},
	"strips":             {2, 72, 1, 1, square(0, 3, 1, 1).sized(10, 13)},
	"strips by 2":        {3, 16, 1, 1, square(11, 3, 2, 1)},
	"strips 5":           {2, 8, 1, 1, square(9, 5, 1, 2)},
	"strips 5 by 2":      {2, 8, 1, 1, square(19, 5, 2, 2)},
	"strips 7":           {2, 24, 1, 1, square(10, 7, 1, 3)},
	"strips 9 dilated":   {1, 8, 1, 1, square(21, 9, 2, 6).dilated(2)},
	"whole vectors":      {3, 2, 72, 40, square(11, 3, 1, 1)},
	"narrow groups":      {2, 8, 4, 4, square(12, 3, 1, 1)},
	"depthwise 17":       {2, 3, 1, 1, square(21, 17, 1, 8)},
	"one output of many": {1, 1, 300, 1, square(6, 3, 1, 1)},
}

func skipBuildsIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several modules that no other test needs")
	}
}

func TestLayers(t *testing.T) {
	skipBuildsIfShort(t)
	eachTarget(t, func(on target) {
		for name, l := range layers {
			on.run(name, func(t target) {
				for how := range layouts {
					l.verify(t, how)
				}
			})
		}
	})
}

func TestRandomLayers(t *testing.T) {
	eachTarget(t, func(t target) {
		upTo := func(n int) int { return 1 + t.random.IntN(n) }
		for round := range 40 {
			layer{upTo(3), upTo(2), upTo(40), upTo(upTo(80)), t.randomWindow(3)}.verify(t, layout(round)%layouts)
		}
	})
}

func TestSmallWorkGroups(t *testing.T) {
	skipBuildsIfShort(t)
	gputest.Need(t, "opencl")
	sizes := []int{4}
	if *sweep {
		sizes = []int{1, 4, 8, 64}
	}
	for _, size := range sizes {
		limited := opencl.Platform{Limits: opencl.Limits{MaxGroupSize: size}}
		d := check.Must(device.Adopt("opencl", check.Must(limited.Open(0))))
		for _, name := range []string{"ragged tiles", "split-K", "depthwise"} {
			layers[name].verify(target{t, d, tensor.F32, rand.New(rand.NewPCG(1, 2)), ""}, dense)
		}
		for _, name := range []string{"ragged tiles", "strips"} {
			layers[name].verify(target{t, d, tensor.F32, rand.New(rand.NewPCG(1, 2)), ""}, last)
		}
		check.OK(t, d.Close())
	}
}

func TestActivations(t *testing.T) {
	eachTarget(t, func(t target) {
		tolerance := map[tensor.DType]float64{tensor.BF16: 0x1p-5, tensor.F16: 0x1p-8, tensor.F32: 1e-5, tensor.F64: 1e-13}[t.dtype]
		for _, name := range []string{"many small images", "split-K", "depthwise", "strips"} {
			l, how := layers[name], dense
			if name == "strips" {
				how = last
			}
			x, weights := l.operands(t)
			inputs := []*tensor.Tensor{t.upload(x, how), t.upload(weights, dense), nil}
			for activation, f := range map[string]func(float64) float64{"gelu": numeric.GELU, "gelu_tanh": numeric.GELUTanh, "silu": numeric.SiLU} {
				attrs := l.attributes()
				attrs["activation"] = activation
				want := l.convolve(x, weights, func(sum float64, _ int) float64 { return f(sum) })
				t.expect("Conv2D", inputs, attrs, want, how, tolerance)
			}
		}
	})
}

// Only plans ask for a residual. It may be the output itself.
func (l layer) verifyResidual(t target, how layout, inPlace bool) {
	t.Helper()
	x, weights := l.operands(t)
	ofX, ofWeights, _, ofOut := how.operands()
	want := l.convolve(x, weights, func(sum float64, _ int) float64 { return sum })
	residual := t.integers(want.shape...)
	for i, r := range residual.values {
		want.values[i] = max(want.values[i]+r, 0)
	}
	other, out := t.upload(residual, ofOut), t.upload(residual, ofOut)
	if inPlace {
		other = out
	}
	args := []*tensor.Tensor{t.upload(x, ofX), t.upload(weights, ofWeights), other}
	p := check.Must(plan.New(func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		var s tensor.Scope
		y := s.Track(ops.Conv2D(args[0], args[1], nil, ops.Strides(l.strides[:]...), ops.Pads(l.pads[:]...), ops.Groups(l.groups)))
		return []*tensor.Tensor{s.Track(ops.ReLU(s.Track(ops.Add(y, args[2]))))}, s.Err()
	}, args...))
	defer p.Close()
	if !strings.Contains(p.String(), "Conv2D, Add, ReLU") || !strings.Contains(p.String(), t.kernel) {
		t.Fatalf("%+v in layout %d has the plan\n%s", l, how, p)
	}
	check.Must(p.Run(args, ops.Into(out)))
	// A large sum may be rounded before the addition too.
	if !slices.EqualFunc(valuesOf(out), want.values, func(got, want float64) bool { return math.Abs(got-want) <= want/128 }) {
		t.Errorf("%+v in layout %d has a wrong sum with its residual", l, how)
	}
}

func verifyResiduals(t target) {
	for _, name := range []string{"many small images", "whole vectors", "pointwise grouped", "strips", "narrow groups"} {
		for i, how := range inPlace {
			layers[name].verifyResidual(t, how, i%2 == 0)
		}
	}
}

func TestResiduals(t *testing.T) {
	skipBuildsIfShort(t)
	eachTarget(t, verifyResiduals)
}

// The zeros that fill a tile or a step must not meet these values, which would spread NaN.
func TestInfinityStaysInItsWindows(t *testing.T) {
	eachTarget(t, func(t target) {
		for _, name := range []string{"ragged tiles", "stem", "grouped", "pointwise", "depthwise", "strips", "whole vectors"} {
			for _, how := range []layout{dense, last, lastCropped} {
				layers[name].verify(t, how, math.Inf(1), math.Inf(-1), math.NaN())
			}
		}
	})
}

func TestEmptySumsGiveTheBias(t *testing.T) {
	eachTarget(t, func(t target) {
		for _, outputs := range []int{2, 20} {
			layer{2, 1, 0, outputs, square(5, 3, 1, 1)}.verify(t, framed)
			layer{2, 1, 3, outputs, square(0, 3, 1, 2)}.verify(t, framed)
			layer{2, 1, 0, outputs, square(5, 1, 1, 0)}.verify(t, lastFramed)
			layer{2, 1, 3, outputs, square(0, 3, 1, 2)}.verify(t, lastFramed)
		}
	})
}

func TestBatchesPastTheIndexLimit(t *testing.T) {
	eachTarget(t, func(t target) {
		defer gpu.LowerIndexLimit(20_000)()
		for how := range layouts {
			layer{11, 1, 9, 20, square(9, 3, 1, 1)}.verify(t, how)
			verifyPool(t, "MaxPool2D", 11, 20, square(9, 3, 2, 1), how)
		}
		x := t.upload(newArray(1, 1, 101, 101), dense)
		_, err := ops.MaxPool2D(x, []int{2, 2}, ops.Strict())
		check.Contains(t, fmt.Sprint(err), "more elements than a kernel can index")
	})
}

func TestLongSumsGoInPieces(t *testing.T) {
	eachTarget(t, func(t target) {
		defer gpu.LowerPartialLimit(20_000)()
		terms := gpu.TileAccumLength(t.dtype.Size()) + 100
		layer{2, 1, terms / 9, 13, square(0, 3, 2, 1).sized(5, 29)}.verify(t, framed)
		if t.device.Info().Kind == driver.GPU || *sweep {
			layer{1, 1, terms, 200, square(0, 1, 1, 0).sized(2, 3)}.verify(t, dense)
		}
	})
}

func TestCopiesAreCountedAndRefusable(t *testing.T) {
	eachTarget(t, func(t target) {
		x, weights := layers["many small images"].operands(t)
		for _, c := range []struct {
			x, weights layout
			copies     int64
		}{{framed, dense, 0}, {reversed, dense, 0}, {last, last, 0}, {lastFramed, dense, 0}, {gapped, dense, 1}, {dense, framed, 1}} {
			x, weights := t.upload(x, c.x), t.upload(weights, c.weights)
			before := dispatch.Counts().LayoutCopies
			check.Must(ops.Conv2D(x, weights, nil))
			check.Equal(t, fmt.Sprint("the copies for ", c), dispatch.Counts().LayoutCopies-before, c.copies)
			_, err := ops.Conv2D(x, weights, nil, ops.Strict())
			check.Equal(t, fmt.Sprint("whether Strict refuses ", c), errors.Is(err, dispatch.ErrStrict), c.copies > 0)
		}
		check.Fails(t, check.ErrOf(ops.MaxPool2D(t.upload(x, gapped), []int{2, 2}, ops.Strict())), dispatch.ErrStrict)
	})
}

func verifyPool(t target, op string, images, channels int, w window, how layout) {
	t.Helper()
	x := t.integers(images, channels, w.image[0], w.image[1])
	x.values[t.random.IntN(len(x.values))] = math.NaN()
	want, pixels := newArray(images, channels, w.places(0), w.places(1)), w.pixels()
	for i := range want.values {
		var covered []float64
		var sum float64
		for _, pixel := range pixels[i%len(pixels)] {
			if pixel >= 0 {
				covered = append(covered, x.values[i/len(pixels)*w.image[0]*w.image[1]+pixel])
				sum += covered[len(covered)-1]
			}
		}
		if want.values[i] = slices.Max(covered); op == "AvgPool2D" {
			want.values[i] = sum / float64(len(covered))
		}
	}
	attrs := map[string]any{"kernel": w.taps[:], "strides": w.strides[:], "pads": w.pads[:]}
	ofX, _, _, _ := how.operands()
	t.expect(op, []*tensor.Tensor{t.upload(x, ofX)}, attrs, want, how, 1e-6) // OpenCL's division may be an ulp or two out
	if op == "AvgPool2D" {
		// Now a single 2 is the largest power of two, so most sums overflow.
		scale := map[tensor.DType]float64{tensor.F16: 0x1p14, tensor.BF16: 0x1p126, tensor.F32: 0x1p126, tensor.F64: 0x1p1022}[t.dtype]
		for _, a := range []array{x, want} {
			for i := range a.values {
				a.values[i] *= scale
			}
		}
		t.expect(op, []*tensor.Tensor{t.upload(x, ofX)}, attrs, want, how, 1e-6*scale)
	}
}

func TestPools(t *testing.T) {
	eachTarget(t, func(t target) {
		for _, op := range []string{"MaxPool2D", "AvgPool2D"} {
			for round := range 36 {
				verifyPool(t, op, 1+round%2, 5+round/18*3, t.randomWindow(1), layout(round)%layouts)
			}
			verifyPool(t, op, 2, 9, square(57, 3, 2, 1), dense)
			verifyPool(t, op, 2, 9, square(21, 2, 2, 0), framed)
			verifyPool(t, op, 2, 9, square(19, 3, 1, 1), dense)
			verifyPool(t, op, 2, 9, square(3, 9, 1, 8), dense)
			verifyPool(t, op, 1, 2, square(30, 19, 3, 4), dense)
			verifyPool(t, op, 3, 70, square(7, 7, 1, 0), dense)
			for _, w := range []window{square(13, 3, 2, 1), square(9, 3, 1, 1), square(10, 2, 2, 0), square(3, 9, 1, 8), square(12, 10, 1, 2), square(7, 7, 1, 0)} {
				verifyPool(t, op, 2, 72, w, last)
			}
		}
	})
}
