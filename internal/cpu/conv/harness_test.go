package conv_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/conv"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

var floats = []tensor.DType{tensor.F32, tensor.F64, tensor.F16, tensor.BF16}

// An array keeps its values as float64 too, in row-major order.
type array struct {
	conv.Array
	dtype  tensor.DType
	values []float64
	memory []byte
}

// A layout is an order of axes in memory, the outermost first, and a step along each axis.
type layout struct{ order, steps [4]int }

var (
	dense   = layout{[4]int{0, 1, 2, 3}, [4]int{1, 1, 1, 1}}
	layouts = []layout{
		dense, dense, dense,
		{[4]int{0, 2, 3, 1}, dense.steps},
		{dense.order, [4]int{-1, 2, 1, 1}},
		{dense.order, [4]int{1, 1, -2, 1}},
		{dense.order, [4]int{1, -1, 1, 2}},
		{dense.order, [4]int{1, 1, 1, -1}},
	}
)

// newArray puts values in memory whose other elements are NaN.
func newArray(dt tensor.DType, shape [4]int, l layout, values []float64) *array {
	a := &array{Array: conv.Array{Shape: shape}, dtype: dt, values: values}
	const margin = 16
	first, length := margin, 1
	for _, axis := range slices.Backward(l.order[:]) {
		a.Strides[axis] = length * l.steps[axis]
		length *= max(shape[axis], 1) * numeric.Abs(l.steps[axis])
		first -= min(a.Strides[axis], 0) * max(shape[axis]-1, 0)
	}
	a.memory = slices.Repeat([]byte{0xff}, (length+2*margin)*dt.Size())
	a.Data = unsafe.Pointer(&a.memory[first*dt.Size()])
	for i, v := range values {
		check.SetFloat(dt, a.address(i), v)
	}
	return a
}

func (a *array) address(i int) unsafe.Pointer {
	offset := 0
	for axis := 3; axis >= 0; axis-- {
		offset, i = offset+i%a.Shape[axis]*a.Strides[axis], i/a.Shape[axis]
	}
	return unsafe.Add(a.Data, offset*a.dtype.Size())
}

func (a *array) stored(i int) float64 { return check.Float(a.dtype, a.address(i)) }

func count(shape [4]int) int { return shape[0] * shape[1] * shape[2] * shape[3] }

// integers returns values so small that their sums are exact in any order.
func integers(r *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(r.IntN(9) - 4)
	}
	return values
}

// A problem is a convolution or, with no filters, a pooling.
type problem struct {
	images                     [4]int
	filters, groups            int
	kernel, strides, dilations [2]int
	pads                       [4]int
}

func (p problem) outputs() [4]int {
	shape := p.images
	if p.filters > 0 {
		shape[1] = p.filters
	}
	for i := range 2 {
		shape[2+i] = (p.images[2+i]+p.pads[i]+p.pads[2+i]-(p.kernel[i]-1)*p.dilations[i]-1)/p.strides[i] + 1
	}
	return shape
}

func (p problem) weights() [4]int {
	return [4]int{p.filters, p.images[1] / p.groups, p.kernel[0], p.kernel[1]}
}

func (p problem) problem(tier isa.Tier, dst, src *array) *conv.Problem {
	return &conv.Problem{
		Tier: tier, DType: src.dtype, Dst: dst.Array, Src: src.Array,
		Kernel: p.kernel, Strides: p.strides, Dilations: p.dilations, Pads: [2]int(p.pads[:]),
	}
}

// windows returns f of each window. visit calls its argument with the pixels of a channel there, by tap.
func (p problem) windows(pixels []float64, f func(output int, visit func(channel int, each func(tap int, pixel float64))) float64) []float64 {
	shape, height, width := p.outputs(), p.images[2], p.images[3]
	results := make([]float64, count(shape))
	var image, top, left int
	visit := func(channel int, each func(int, float64)) {
		for tap := range p.kernel[0] * p.kernel[1] {
			y, x := top+tap/p.kernel[1]*p.dilations[0], left+tap%p.kernel[1]*p.dilations[1]
			if y >= 0 && y < height && x >= 0 && x < width {
				each(tap, pixels[((image*p.images[1]+channel)*height+y)*width+x])
			}
		}
	}
	for i := range results {
		plane := i / (shape[2] * shape[3])
		image, top, left = plane/shape[1], i/shape[3]%shape[2]*p.strides[0]-p.pads[0], i%shape[3]*p.strides[1]-p.pads[1]
		results[i] = f(plane%shape[1], visit)
	}
	return results
}

// A trial runs problems with random values and layouts on every tier.
type trial struct {
	*testing.T
	*rand.Rand
	denseWeights bool
	units        bool // whether to run on every matrix unit instead
}

func newTrial(t *testing.T) trial { return trial{T: t, Rand: rand.New(rand.NewPCG(5, 7))} }

func (t trial) layout() layout { return layouts[t.IntN(len(layouts))] }

// targets returns the tiers or the units, by name.
func (t trial) targets() map[string]conv.Problem {
	all := map[string]conv.Problem{}
	if t.units {
		for name, unit := range matrix.All() {
			all[name] = conv.Problem{Tier: unit.Tier, Unit: unit}
		}
		return all
	}
	for _, tier := range isa.Usable() {
		all[tier.String()] = conv.Problem{Tier: tier}
	}
	return all
}

// expect wants exactly the values, once rounded, and the memory around them untouched.
func (t trial) expect(what string, p problem, src *array, l layout, values []float64, run func(*conv.Problem)) {
	t.Helper()
	want := newArray(src.dtype, p.outputs(), l, values)
	for name, target := range t.targets() {
		got := newArray(src.dtype, p.outputs(), l, nil)
		s := p.problem(target.Tier, got, src)
		s.Unit = target.Unit
		run(s)
		where := fmt.Sprintf("%s of %v on %v, %+v, strides %v from %v", what, src.dtype, name, p, got.Strides, src.Strides)
		for i := range values {
			if a, b := got.stored(i), want.stored(i); a != b && (!math.IsNaN(a) || !math.IsNaN(b)) {
				t.Fatalf("%s: element %d is %v, want %v", where, i, a, b)
			}
			copy(unsafe.Slice((*byte)(got.address(i)), src.dtype.Size()), unsafe.Slice((*byte)(want.address(i)), src.dtype.Size()))
		}
		if !slices.Equal(got.memory, want.memory) {
			t.Fatalf("%s: wrote outside the destination", where)
		}
	}
}

// pixels returns integers, a few of which may be replaced by special values.
func (t trial) pixels(p problem) []float64 {
	values := integers(t.Rand, count(p.images))
	for _, special := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		if len(values) > 0 && t.IntN(4) == 0 {
			values[t.IntN(len(values))] = special
		}
	}
	return values
}

func (t trial) convolve(p problem, dt tensor.DType, layout func() layout) {
	t.Helper()
	src := newArray(dt, p.images, layout(), t.pixels(p))
	weightsLayout := layout()
	if t.denseWeights {
		weightsLayout = dense
	}
	weights := newArray(dt, p.weights(), weightsLayout, integers(t.Rand, count(p.weights())))
	bias := newArray(dt, [4]int{1, 1, 1, p.filters}, layout(), integers(t.Rand, p.filters))
	filters, activate := conv.Filters{Weights: weights.Array, Groups: p.groups, Bias: bias.Data, BiasStride: bias.Strides[3]}, func(x float64) float64 { return x }
	if t.IntN(3) == 0 {
		filters.Bias = nil
		clear(bias.values)
	}
	switch t.IntN(4) {
	case 0:
		filters.Activation, activate = &elementwise.ReLU, func(x float64) float64 { return max(x, 0) }
	case 1: // stands for those that take a pass of their own
		filters.Activation, activate = &elementwise.Abs, math.Abs
	}
	channels, taps, outputLayout := weights.Shape[1], p.kernel[0]*p.kernel[1], layout()
	want := p.windows(src.values, func(filter int, visit func(int, func(int, float64))) float64 {
		total, row := bias.values[filter], weights.values[filter*channels*taps:]
		add := func(tap int, pixel float64) { total += row[tap] * pixel }
		for channel := range channels {
			visit(filter/(p.filters/p.groups)*channels+channel, add)
			row = row[taps:]
		}
		return total
	})
	if t.IntN(3) == 0 && dt.Size() > 2 { // a half type may be rounded before the sum or after it
		residual := newArray(dt, p.outputs(), outputLayout, integers(t.Rand, len(want)))
		filters.Residual = residual.Data
		for i, value := range residual.values {
			want[i] += value
		}
	}
	for i, total := range want {
		want[i] = activate(total)
	}
	packs := t.IntN(2) == 0
	t.expect("Convolve", p, src, outputLayout, want, func(s *conv.Problem) {
		if filters.Packed = nil; packs {
			filters.Packed = s.Pack(&filters)
		}
		s.Convolve(&filters)
	})
}

func (t trial) pool(p problem, dt tensor.DType, layout func() layout) {
	t.Helper()
	pixels := t.pixels(p)
	for i := range pixels {
		pixels[i] -= 5 // so that padding with zeros would show
	}
	src := newArray(dt, p.images, layout(), pixels)
	t.expect("MaxPool", p, src, layout(), p.windows(pixels, func(channel int, visit func(int, func(int, float64))) float64 {
		greatest := math.Inf(-1)
		visit(channel, func(_ int, pixel float64) { greatest = max(greatest, pixel) })
		return greatest
	}), (*conv.Problem).MaxPool)
	t.expect("AvgPool", p, src, layout(), p.windows(pixels, func(channel int, visit func(int, func(int, float64))) float64 {
		var total, covered float64
		visit(channel, func(_ int, pixel float64) { total, covered = total+pixel, covered+1 })
		return total / covered
	}), (*conv.Problem).AvgPool)
}
