package reduce_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

var (
	maxExponents = map[tensor.DType]int{tensor.F16: 15, tensor.BF16: 127, tensor.F32: 127, tensor.F64: 1023}
	largest      = map[tensor.DType]float64{tensor.F16: 65504, tensor.BF16: 0x1.fep127, tensor.F32: math.MaxFloat32, tensor.F64: math.MaxFloat64}
)

// lines returns the length of the problem's lines, and the distance between neighbours in one. It must have one axis.
func (p problem) lines() (length, step int) {
	return p.shape[p.axes[0]], numeric.Product(p.shape[p.axes[0]+1:])
}

// results runs the call, whose output has the given shape.
func (c call) results(t *testing.T, d *gputest.Device, shape []int, inputs ...*tensor.Tensor) []float64 {
	in := make([]gpu.Operand, len(inputs))
	var out operand
	for i := len(inputs) - 1; i >= 0; i-- {
		out, _ = upload(t, d, inputs[i], c.src)
		in[i] = out.Operand
	}
	if !c.inPlace {
		out = newOutput(t, d, generate(out.DType, shape, func(int) float64 { return 0 }), dense)
	}
	check.OK(t, c.launch(engine(t, d), []gpu.Operand{out.Operand}, in))
	got, _ := out.download(t, d)
	return floats(got)
}

func TestFoldsThatLeaveTheRange(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, dt := range dtypes(tensor.FloatTypes, tensor.F32) {
			big, tiny := math.Ldexp(1, maxExponents[dt]), math.Ldexp(1, -maxExponents[dt]-2)
			// A line has first in one half, second in the other, and then rest, once or twice.
			for _, test := range []struct {
				op                  string
				first, second, rest float64
				want                func(rests float64) float64
			}{
				{"Sum", big, -big, big / 2, func(n float64) float64 { return n * (big / 2) }},
				{"Mean", -largest[dt], -largest[dt], -largest[dt], func(float64) float64 { return -largest[dt] }},
				{"Mean", tiny, tiny, tiny, func(float64) float64 { return tiny }},
				{"Prod", big, 1 / big, 3, func(n float64) float64 { return math.Pow(3, n) }},
				{"Prod", 1 / big, big, -3, func(n float64) float64 { return math.Pow(-3, n) }},
				{"Prod", big, big, 0, func(float64) float64 { return 0 }},
			} {
				for _, p := range foldProblems {
					length, step := p.lines()
					half := (length - 1) / 2
					if half == 0 {
						continue
					}
					x := generate(dt, p.shape, func(i int) float64 {
						return []float64{test.first, test.second, test.rest}[min(i/step%length/half, 2)]
					})
					shape := slices.Clone(p.shape)
					shape[p.axes[0]] = 1
					want := test.want(float64(length - 2*half))
					for i, got := range (call{op: test.op, axes: p.axes}).results(t, d, shape, x) {
						if !(math.Abs(got-want) <= 2e-6*math.Abs(want)) {
							t.Fatalf("%s of %v %v from %v: result %d is %v, want %v", test.op, dt, p, test.first, i, got, want)
						}
					}
				}
			}
		}
	})
}

// With an epsilon that does not matter, scaling a row changes no result.
func TestNormsThatLeaveTheRange(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, dt := range dtypes(tensor.FloatTypes&^tensor.SetOf(tensor.F16), tensor.F32) {
			top := maxExponents[dt] - 4
			rows := []func(place, length int) float64{
				func(place, _ int) float64 { return float64(place*7%31 - 15) },
				func(place, length int) float64 { return []float64{15, -15}[2*place/length] }, // constant chunks
				func(place, length int) float64 { return float64(place / (length - 1)) },      // chunks of zeros
			}
			for _, test := range []struct {
				problem
				src   layout
				units int
			}{
				{along(1, 9, 3), dense, 1}, {along(1, 1501, 3), dense, 1}, {along(1, 9, 768), shifted, 1}, {along(1, 9, 700), transposed, 1},
				{along(1, 3, 20_001), dense, 1}, {along(1, 3, 20_001), dense, 32}, {along(1, 3, 53_000), dense, 3},
			} {
				d, length := d.WithComputeUnits(test.units), test.shape[1]
				ones := generate(dt, []int{length}, func(int) float64 { return 1 })
				scaled := func(exponents ...int) *tensor.Tensor {
					return generate(dt, test.shape, func(i int) float64 {
						return math.Ldexp(rows[i/length%3](i%length, length), exponents[i/length/3%len(exponents)])
					})
				}
				for _, op := range []string{"LayerNorm", "RMSNorm"} {
					c := call{op: op, axes: test.axes, src: test.src, inPlace: true}
					want := c.results(t, d, nil, scaled(20), ones)
					relative, absolute := c.tolerance(dt)
					for _, c.tiny = range []bool{false, true} {
						exponents := map[bool][]int{false: {top, 20, top/2 + 8}, true: {-top - 8, top, -top / 2}}[c.tiny]
						for i, got := range c.results(t, d, nil, scaled(exponents...), ones) {
							if !(math.Abs(got-want[i]) <= (relative+1e-9)*math.Abs(want[i])+absolute+1e-9) {
								t.Fatalf("%+v of %v %v: element %d is %v, want %v", c, dt, test.shape, i, got, want[i])
							}
						}
					}
				}
				call{op: "LayerNorm", axes: test.axes, src: test.src}.verify(t, d,
					generate(dt, test.shape, func(int) float64 { return math.Ldexp(-11, top) }), ones)
			}
		}
	})
}

func TestRunningSumsFollowTheSigns(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		r := rand.New(rand.NewPCG(1, 2))
		for _, dt := range dtypes(tensor.FloatTypes, tensor.F32) {
			for i, p := range append(scanProblems, along(0, 600_001)) {
				for _, signs := range [][]float64{{0, 1}, {0, 1, -1}} {
					// Many terms are too small to move the sum, so that only rounding could.
					x := generate(dt, p.shape, func(int) float64 {
						return signs[r.IntN(len(signs))] * math.Ldexp(r.Float64(), -3-20*r.IntN(4))
					})
					terms, sums := floats(x), call{op: "CumSum", axes: p.axes, src: layout(i) & shifted, inPlace: true}.results(t, d, nil, x)
					length, step := p.lines()
					for at, sum := range sums {
						if at/step%length > 0 && sum != sums[at-step] && cmp.Compare(sum, sums[at-step]) != cmp.Compare(terms[at], 0) {
							t.Fatalf("%v %v: adding %v at %d takes %v to %v", dt, p, terms[at], at, sums[at-step], sum)
						}
					}
				}
			}
		}
	})
}
