package conv_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/conv"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

var cases = flag.Int("cases", 200, "the random problems to try for each size of block; an eighth with -short")

func square(n int) [2]int { return [2]int{n, n} }

// layer returns a convolution that is padded to keep the image's size, but for its stride.
func layer(images [4]int, filters, groups, kernel, stride, dilation int) problem {
	pad := kernel / 2 * dilation
	return problem{images, filters, groups, square(kernel), square(stride), square(dilation), [4]int{pad, pad, pad, pad}}
}

func (t trial) pick(values ...int) int { return values[t.IntN(len(values))] }

// window returns a problem with one channel. A pool's has no dilation, and less padding than taps.
func (t trial) window(pool bool) problem {
	p := problem{images: [4]int{t.pick(1, 1, 2, 5), 1}, groups: 1}
	for i := range 2 {
		p.kernel[i], p.strides[i], p.dilations[i] = t.pick(1, 1, 2, 3, 3, 3, 5), t.pick(1, 1, 1, 2, 2, 3, 4), 1
		padding := p.kernel[i]
		if !pool {
			p.dilations[i] = t.pick(1, 1, 1, 2, 3, 6)
			padding = t.pick(1, 2, p.kernel[i]*p.dilations[i]+2)
		}
		p.pads[i], p.pads[i+2] = t.IntN(padding), t.IntN(padding)
		p.images[2+i] = max(1+t.IntN(t.pick(4, 12, 20+40*i)), (p.kernel[i]-1)*p.dilations[i]+1-p.pads[i]-p.pads[i+2])
	}
	return p
}

// eachBudget runs random problems with the usual blocks, and with ones that small problems overflow.
func eachBudget(t *testing.T, try func(t trial, dt tensor.DType)) {
	count := *cases
	if testing.Short() {
		count /= 8
	}
	for _, divisor := range []int{1, 8, 64} {
		t.Run(fmt.Sprint("blocks over ", divisor), func(t *testing.T) {
			conv.ShrinkBudget(t, divisor)
			conv.ShortenSums(t, 256/divisor)
			trial := newTrial(t)
			for i := range count {
				try(trial, floats[i%len(floats)])
			}
		})
	}
}

func TestRandomConvolutions(t *testing.T) {
	eachBudget(t, func(t trial, dt tensor.DType) {
		p := t.window(false)
		channels, filters := t.IntN(12), 1+t.IntN(24)
		switch t.IntN(5) {
		case 0:
			p.groups, channels, filters = 1+t.IntN(20), 1, t.pick(1, 1, 2)
		case 1:
			p = layer([4]int{p.images[0], 0, p.images[2], p.images[3] + 2}, 0, 1+t.IntN(9), 3, 1, 1)
			p.strides[1], p.pads[t.IntN(4)], channels, filters = t.pick(1, 1, 2), 1+t.IntN(3), 1, 1
		case 2:
			p.groups, channels, filters = 2+t.IntN(3), 1+t.IntN(4), 1+t.IntN(9)
		}
		p.images[1], p.filters = p.groups*channels, p.groups*filters
		t.convolve(p, dt, t.layout)
	})
}

// panels is an index in conv.Algorithms.
const panels = 1

func TestRandomConvolutionsByPanels(t *testing.T) {
	conv.Prefer(t, panels)
	eachBudget(t, func(t trial, dt tensor.DType) {
		if t.IntN(4) > 0 { // these are larger
			return
		}
		p := t.window(false)
		p.groups, t.denseWeights = t.pick(1, 1, 2), true
		p.images[1], p.filters = p.groups*(1+t.IntN(t.pick(4, 40))), p.groups*t.pick(16, 32, 37, 64, 67)
		for p.images[0] > 1 && count(p.outputs())*p.images[1] > 1<<18 {
			p.images[0]--
		}
		t.convolve(p, dt, t.layout)
	})
}

func TestRandomConvolutionsThatSkipZeros(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	conv.Prefer(t, panels)
	conv.PreferSparse(t)
	eachBudget(t, func(t trial, dt tensor.DType) {
		if t.IntN(8) > 0 || dt == tensor.F64 { // these are larger
			return
		}
		p := t.window(true)
		p.groups, t.denseWeights = t.pick(1, 1, 2), true
		p.images[1], p.filters = p.groups*t.pick(8, 16, 40, 72), p.groups*t.pick(67, 128, 131)
		for p.images[3] > p.kernel[1] && count(p.outputs())*p.images[1] > 1<<17 {
			p.images[3]--
		}
		t.convolve(p, dt, t.layout)
	})
}

func TestSkippingZerosChangesNoBit(t *testing.T) {
	conv.Prefer(t, panels)
	p := layer([4]int{1, 56, 5, 6}, 131, 1, 3, 1, 1) // too small to skip them unasked
	dst, src, filters := fractions(p)
	for i, value := range src.values {
		check.SetFloat(tensor.F32, src.address(i), max(value, 0))
	}
	for _, tier := range isa.Usable() {
		t.Run(tier.String(), func(t *testing.T) {
			p.problem(tier, dst, src).Convolve(filters)
			want := slices.Clone(dst.memory)
			conv.PreferSparse(t)
			check.SetFloat(tensor.F32, dst.address(0), math.NaN())
			if p.problem(tier, dst, src).Convolve(filters); !slices.Equal(dst.memory, want) {
				t.Error("the bits differ")
			}
		})
	}
}

func TestRandomConvolutionsOnUnits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	conv.PreferImplicit(t)
	eachBudget(t, func(t trial, dt tensor.DType) {
		if dt.Size() > 2 { // these are slow on the models
			return
		}
		p := t.window(false)
		p.groups, t.units = t.pick(1, 1, 2), true
		p.images[1], p.filters = p.groups*t.pick(1+t.IntN(4), 1+t.IntN(70), 16, 32, 32), p.groups*(1+t.IntN(t.pick(20, 70)))
		if t.IntN(20) == 0 { // more terms than one sum takes
			p = layer([4]int{1, 960, 3, 2}, 5, 1, 3, 1, 1)
		}
		for p.images[0] > 1 && count(p.outputs())*p.images[1] > 1<<16 {
			p.images[0]--
		}
		t.convolve(p, tensor.BF16, t.layout)
	})
}

// channelsLast gives most arrays that layout, and any other to the rest.
func (t trial) channelsLast() layout {
	if t.IntN(4) == 0 {
		return t.layout()
	}
	return layout{[4]int{0, 2, 3, 1}, [4]int{1, 1, t.pick(1, 1, 1, -2), t.pick(1, 1, 1, 2)}}
}

func TestRandomCallsWithChannelsLast(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	eachBudget(t, func(t trial, dt tensor.DType) {
		kind, channels := t.IntN(8), 4+t.IntN(36)
		p := t.window(kind == 0)
		p.images[0], p.images[1] = min(p.images[0], 2), channels
		switch kind {
		case 0:
			t.pool(p, dt, t.channelsLast)
			return
		case 1:
			p.groups, p.filters = channels, channels
		case 2:
			p = layer(p.images, 1+t.IntN(40), 1, 1, 1, 1)
		case 3, 4:
			p.groups = t.pick(1, 1, 2)
			p.images[1], p.filters = p.groups*(1+t.IntN(16)), p.groups*t.pick(8, 16, 21, 60, 67)
		default: // these are larger than other tests'
			return
		}
		t.convolve(p, dt, t.channelsLast)
	})
}

func TestAWeightThatIsNotFiniteSpoilsThePadding(t *testing.T) {
	conv.Prefer(t, panels)
	trial, ones := newTrial(t), func(shape [4]int) []float64 { return slices.Repeat([]float64{1}, count(shape)) }
	// Panels would skip taps in the first, and the direct algorithm in the second.
	for _, p := range []problem{layer([4]int{1, 40, 5, 5}, 70, 1, 3, 1, 1), layer([4]int{1, 40, 5, 5}, 3, 1, 3, 1, 6)} {
		for i, filter := range []int{0, p.filters / 2, p.filters - 1, 1} {
			dt, values := floats[i], ones(p.weights())
			values[(filter*40+filter%40)*9] = math.Inf(1) // a first tap
			src, filters := newArray(dt, p.images, dense, ones(p.images)), conv.Filters{Weights: newArray(dt, p.weights(), dense, values).Array, Groups: 1}
			want := p.windows(src.values, func(output int, visit func(int, func(int, float64))) (total float64) {
				first := 0.0
				visit(0, func(tap int, pixel float64) {
					if total += 40; tap == 0 {
						first = pixel
					}
				})
				if output == filter {
					total += first * math.Inf(1)
				}
				return total
			})
			trial.expect("Convolve", p, src, dense, want, func(s *conv.Problem) { s.Convolve(&filters) })
		}
	}
}

func TestRandomPools(t *testing.T) {
	eachBudget(t, func(t trial, dt tensor.DType) {
		p := t.window(true)
		p.images[1] = 1 + t.IntN(12)
		t.pool(p, dt, t.layout)
	})
}

func TestLargeAndOddShapes(t *testing.T) {
	const far = 1 << 28
	one, plain := square(1), func() layout { return dense }
	for name, p := range map[string]problem{
		"bands and parts of channels":    layer([4]int{1, 37, 29, 31}, 19, 1, 3, 1, 1),
		"parts of filters":               layer([4]int{2, 140, 9, 7}, 601, 1, 1, 1, 1),
		"small images side by side":      layer([4]int{13, 21, 7, 7}, 34, 1, 3, 1, 1),
		"stem":                           layer([4]int{1, 3, 61, 75}, 14, 1, 7, 2, 1),
		"pointwise":                      layer([4]int{2, 150, 23, 29}, 11, 1, 1, 1, 1),
		"pointwise and thin":             layer([4]int{2, 5, 43, 51}, 21, 1, 1, 1, 1),
		"pointwise in groups":            layer([4]int{2, 300, 23, 29}, 22, 2, 1, 1, 1),
		"pointwise with a stride":        layer([4]int{3, 70, 15, 33}, 17, 1, 1, 2, 1),
		"depthwise":                      layer([4]int{2, 9, 67, 71}, 9, 9, 3, 1, 1),
		"depthwise on small images":      layer([4]int{2, 203, 7, 7}, 203, 203, 5, 2, 1),
		"dilated past the image":         layer([4]int{1, 5, 17, 19}, 9, 1, 3, 1, 24),
		"dilated far":                    layer([4]int{1, 2, 5, 9}, 3, 1, 3, 1, far),
		"strided far":                    layer([4]int{2, 2, 5, 9}, 9, 1, 3, far, 1),
		"one long row":                   {[4]int{1, 2, 1, 9001}, 3, 1, [2]int{1, 33}, one, one, [4]int{0, 7, 0, 40}},
		"one long column":                {[4]int{1, 2, 3001, 1}, 9, 1, [2]int{5, 1}, one, one, [4]int{2, 0, 2, 0}},
		"patches":                        {[4]int{2, 3, 48, 80}, 10, 1, square(16), square(16), one, [4]int{}},
		"filters that cover the image":   {[4]int{3, 37, 5, 4}, 21, 1, [2]int{5, 4}, one, one, [4]int{}},
		"a window in pieces":             layer([4]int{2, 3, 21, 26}, 9, 1, 19, 2, 1),
		"depthwise in pieces":            layer([4]int{1, 3, 20, 33}, 3, 3, 31, 1, 1),
		"a row in pieces":                {[4]int{1, 2, 3, 700}, 5, 1, [2]int{2, 601}, one, one, [4]int{1, 70, 0, 9}},
		"pool in pieces":                 layer([4]int{1, 2, 30, 31}, 0, 1, 23, 1, 1),
		"panels":                         layer([4]int{2, 51, 7, 6}, 95, 1, 3, 1, 1),
		"panels on only padding":         {[4]int{1, 16, 1, 3}, 64, 1, one, one, one, [4]int{30, 0, 0, 61}},
		"panels dilated far":             layer([4]int{2, 17, 5, 9}, 64, 1, 3, 1, far),
		"panels strided far":             layer([4]int{9, 33, 5, 9}, 64, 1, 3, far, 1),
		"few outputs":                    layer([4]int{1, 31, 3, 5}, 33, 1, 3, 2, 1),
		"one output to an image":         layer([4]int{3, 17, 2, 1}, 35, 1, 3, 2, 2),
		"few channels":                   layer([4]int{2, 3, 45, 47}, 35, 1, 3, 1, 1),
		"few channels in groups":         layer([4]int{1, 4, 45, 47}, 46, 2, 3, 2, 1),
		"few channels in a row":          {[4]int{1, 2, 1, 2999}, 13, 1, [2]int{1, 3}, one, one, [4]int{0, 1, 0, 1}},
		"a window larger than the image": layer([4]int{3, 5, 4, 6}, 5, 5, 21, 1, 1),
		"dilated past a column":          {[4]int{9, 3, 11, 2}, 5, 1, square(3), one, [2]int{1, 5}, [4]int{1, 4, 1, 6}},
		"pool larger than the image":     layer([4]int{2, 3, 9, 4}, 0, 1, 21, 1, 1),
		"only padding":                   {[4]int{2, 3, 0, 4}, 5, 1, square(2), one, one, [4]int{2, 1, 1, 1}},
		"pool in bands":                  layer([4]int{1, 3, 131, 113}, 0, 1, 3, 2, 1),
		"pool of whole images":           {[4]int{3, 67, 7, 7}, 0, 1, square(7), one, one, [4]int{}},
		"pool of large windows":          layer([4]int{1, 2, 40, 45}, 0, 1, 35, 6, 1),
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && count(p.outputs())*p.weights()[1]*p.kernel[0]*p.kernel[1] > 1<<20 {
				t.Skip("too large for -short")
			}
			for _, dt := range floats {
				switch trial := newTrial(t); {
				case testing.Short() && dt != tensor.F32:
				case p.filters == 0:
					trial.pool(p, dt, plain)
				default:
					trial.convolve(p, dt, plain)
				}
			}
		})
	}
}

// fractions returns dense operands whose sums depend on their order.
func fractions(p problem) (dst, src *array, filters *conv.Filters) {
	r := rand.New(rand.NewPCG(5, 7))
	random := func(shape [4]int) *array {
		values := make([]float64, count(shape))
		for i := range values {
			values[i] = r.NormFloat64()
		}
		return newArray(tensor.F32, shape, dense, values)
	}
	return random(p.outputs()), random(p.images), &conv.Filters{Weights: random(p.weights()).Array, Groups: p.groups}
}

func TestThreadsDoNotChangeBits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	p := layer([4]int{1, 90, 14, 14}, 70, 1, 3, 1, 1)
	dst, src, filters := fractions(p)
	for way, name := range conv.Algorithms {
		conv.Prefer(t, way)
		for _, tier := range isa.Usable() {
			var first []byte
			for _, threads := range []int{1, 2, 3, 7} {
				runtime.GOMAXPROCS(threads)
				clear(dst.memory)
				if p.problem(tier, dst, src).Convolve(filters); first == nil {
					first = slices.Clone(dst.memory)
				} else if !slices.Equal(dst.memory, first) {
					t.Errorf("by %s, %v gives other bits on %d threads than on one", name, tier, threads)
				}
			}
		}
	}
}

// Half of the channels cancel the others. What is left is rounding errors, which show any change of order even in bfloat16.
func TestThreadsDoNotChangeBitsOnUnits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	conv.PreferImplicit(t)
	p, r := layer([4]int{1, 64, 14, 14}, 70, 1, 3, 1, 1), rand.New(rand.NewPCG(5, 7))
	repeating := func(shape [4]int, sign float64) *array {
		values, half := make([]float64, count(shape)), count(shape)/shape[0]/2
		for i := range values {
			if values[i] = r.NormFloat64(); i/half%2 == 1 {
				values[i] = sign * values[i-half]
			}
		}
		return newArray(tensor.BF16, shape, dense, values)
	}
	src, filters := repeating(p.images, 1), &conv.Filters{Weights: repeating(p.weights(), -1).Array, Groups: 1}
	for name, unit := range matrix.All() {
		on := func(threads int) []byte {
			runtime.GOMAXPROCS(threads)
			dst := newArray(tensor.BF16, p.outputs(), dense, nil)
			s := p.problem(unit.Tier, dst, src)
			s.Unit = unit
			s.Convolve(filters)
			return dst.memory
		}
		if !slices.Equal(on(1), on(7)) {
			t.Errorf("%s gives other bits on 7 threads than on one", name)
		}
	}
}

// Tiles narrower than a vector also take depthwise filters from the stencil to the fold.
func TestTilesDoNotChangeBits(t *testing.T) {
	for _, groups := range []int{1, 40} {
		t.Run(fmt.Sprint(groups, " groups"), func(t *testing.T) {
			p := layer([4]int{2, 40, 9, 37}, 40, groups, 3, 1, 1)
			dst, src, filters := fractions(p)
			p.problem(isa.Best(), dst, src).Convolve(filters)
			usual := slices.Clone(dst.memory)
			conv.ShrinkBudget(t, 1024)
			dst, _, _ = fractions(p)
			if p.problem(isa.Best(), dst, src).Convolve(filters); !slices.Equal(dst.memory, usual) {
				t.Error("small tiles give other bits")
			}
		})
	}
}

func TestScratchDoesNotGrowWithTheFilter(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, kernel := range [][2]int{{512, 512}, {1, 1 << 18}, {1 << 18, 1}} {
		p := problem{[4]int{1, 1, kernel[0] + 1, kernel[1] + 1}, 2, 1, kernel, square(1), square(1), [4]int{}}
		dst, src, filters := fractions(p)
		runtime.GC() // twice empties the pools
		runtime.GC()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		p.problem(isa.Best(), dst, src).Convolve(filters)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 256<<10 {
			t.Errorf("a window of %v allocates %d bytes", kernel, allocated)
		}
	}
}

func TestSmallCallsDoNotAllocate(t *testing.T) {
	p := layer([4]int{1, 4, 6, 6}, 4, 1, 3, 1, 1)
	dst, src, filters := fractions(p)
	s := p.problem(isa.Best(), dst, src)
	for name, run := range map[string]func(){"Convolve": func() { s.Convolve(filters) }, "MaxPool": s.MaxPool, "AvgPool": s.AvgPool} {
		// The race detector makes pools drop some of what they are given.
		least := 1.0
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, run))
		}
		if least > 0 {
			t.Errorf("%s allocates", name)
		}
	}
}
