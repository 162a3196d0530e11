package plan_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A layerCase is a function of random arguments of some shapes, and the lists of ops that a plan makes one step of.
type layerCase struct {
	name   string
	shapes [][]int
	body   func(s *tensor.Scope, a tensors) tensors
	fused  []string
}

// noise returns the same values for the same seed. Their scale keeps the sums of a weight's rows near 1.
func noise(d *device.Device, dt tensor.DType, seed int, shape []int) *tensor.Tensor {
	x, random := check.Must(tensor.Zeros(tensor.F32, shape...)), rand.New(rand.NewPCG(uint64(seed), 1))
	data, scale := check.Must(tensor.Data[float32](x)), 1.0
	if seed == 1 {
		scale = math.Sqrt(float64(shape[0]) / float64(len(data)))
	}
	for i := range data {
		data[i] = float32(scale * random.NormFloat64())
	}
	return check.Must(check.Must(ops.Cast(x, dt)).To(d))
}

// relaid returns a copy of x that starts one element into its storage, and may have gaps between its rows.
func relaid(x *tensor.Tensor, gaps bool) *tensor.Tensor {
	shape := []int{x.Len() + 1}
	if gaps {
		shape = slices.Clone(x.Shape())
		shape[len(shape)-1]++
	}
	whole := check.Must(tensor.ZerosOn(x.Device(), x.DType(), shape...))
	part := check.Must(check.Must(whole.Narrow(-1, 1, whole.Dim(-1)-1)).Reshape(x.Shape()...))
	return check.Must(ops.Cast(x, x.DType(), ops.Into(part)))
}

// verify compares a plan's results and arguments with the eager ones, for dense, shifted and gapped arguments.
func (c layerCase) verify(t *testing.T, d *device.Device, dt tensor.DType) {
	t.Run(fmt.Sprint(c.name, "/", dt, c.shapes[0]), func(t *testing.T) {
		arguments := func() (args tensors) {
			for i, shape := range c.shapes {
				args = append(args, noise(d, dt, i, shape))
			}
			return args
		}
		p := newPlan(t, c.body, arguments()...)
		var fused []string
		for line := range strings.Lines(p.String()) {
			if _, list, ok := strings.Cut(line, "fused from "); ok && !strings.Contains(line, "= Elementwise(") {
				fused = append(fused, strings.TrimSpace(list))
			}
		}
		if !slices.Equal(fused, c.fused) && !strings.Contains(strings.ToLower(p.String()), "cublas") {
			t.Errorf("want %q fused in\n%v", c.fused, p)
		}
		eager := arguments()
		want := append(check.Must(scoped(c.body)(eager)), eager...)
		tolerance := map[tensor.DType]float64{tensor.F64: 1e-12, tensor.F32: 2e-5, tensor.F16: 1e-2, tensor.BF16: 8e-2}[dt]
		for _, layout := range []string{"dense", "shifted", "gapped"} {
			args := arguments()
			if last := len(args) - 1; layout != "dense" {
				args[last] = relaid(args[last], layout == "gapped")
			}
			for i, got := range append(check.Must(p.Run(args)), args...) {
				wanted := check.Must(tensor.Values[float64](check.Must(ops.Cast(check.Must(want[i].To(device.Host())), tensor.F64))))
				for j, value := range check.Must(tensor.Values[float64](check.Must(ops.Cast(check.Must(got.To(device.Host())), tensor.F64)))) {
					if !(math.Abs(value-wanted[j]) <= tolerance*(1+math.Abs(wanted[j]))) {
						t.Fatalf("%s: element %d of tensor %d is %v, want %v from\n%v", layout, j, i, value, wanted[j], p)
					}
				}
			}
		}
	})
}

// layerTypes leaves out those that only add to the time that a CPU takes to compile a GPU's kernels.
func layerTypes(d *device.Device) []tensor.DType {
	if d.Info().Platform == "opencl" {
		return []tensor.DType{tensor.F32, tensor.F16}
	}
	return tensor.FloatTypes.List()
}

// productCases take x, a weight, a bias and an array like the product.
func productCases(m, n, k int) []layerCase {
	shapes := [][]int{{2, m, k}, {n, k}, {n}, {2, m, n}}
	linear := func(s *tensor.Scope, a tensors, opts ...ops.Option) *tensor.Tensor {
		return s.Track(ops.Linear(a[0], a[1], a[2], opts...))
	}
	return []layerCase{
		{"residual", shapes, func(s *tensor.Scope, a tensors) tensors { return tensors{s.Track(ops.Add(a[3], linear(s, a)))} }, []string{"Linear, Add"}},
		{"in place", shapes, func(s *tensor.Scope, a tensors) tensors {
			s.Track(ops.Add(linear(s, a, ops.Activation("gelu")), a[3], ops.Into(a[3])))
			return nil
		}, []string{"Linear, Add"}},
		{"batched", [][]int{{2, m, k}, {2, k, n}, {2, m, n}}, func(s *tensor.Scope, a tensors) tensors {
			return tensors{s.Track(ops.ReLU(s.Track(ops.Add(s.Track(ops.MatMul(a[0], a[1])), a[2]))))}
		}, []string{"MatMul, Add, ReLU"}},
		{"gate", shapes, func(s *tensor.Scope, a tensors) tensors {
			return tensors{s.Track(ops.Mul(s.Track(ops.SiLU(linear(s, a))), a[3]))}
		}, []string{"Linear, SiLU, Mul"}},
	}
}

func TestEveryProductKernelTakesAnEpilogue(t *testing.T) {
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		for _, dt := range layerTypes(d) {
			for _, size := range [][3]int{{1, 37, 50}, {16, 72, 256}, {67, 130, 33}, {40, 24, 4200}, {64, 128, 64}} {
				for _, c := range productCases(size[0], size[1], size[2]) {
					c.verify(t, d, dt)
				}
			}
		}
	})
}

func TestEveryConvolutionKernelTakesAResidual(t *testing.T) {
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		for _, dt := range layerTypes(d) {
			for _, c := range []struct{ images, inputs, outputs, side, taps, groups int }{
				{2, 32, 80, 9, 3, 1}, {1, 5, 20, 45, 3, 1}, {2, 6, 6, 19, 3, 6}, {2, 16, 24, 12, 1, 1}, {1, 64, 40, 2, 3, 1}, {3, 8, 12, 1, 1, 1},
			} {
				shapes := [][]int{{c.images, c.inputs, c.side, c.side}, {c.outputs, c.inputs / c.groups, c.taps, c.taps}, {c.outputs}, {c.images, c.outputs, c.side, c.side}}
				layerCase{"block", shapes, func(s *tensor.Scope, a tensors) tensors {
					y := s.Track(ops.Conv2D(a[0], a[1], a[2], ops.Pads(c.taps/2, c.taps/2, c.taps/2, c.taps/2), ops.Groups(c.groups)))
					return tensors{s.Track(ops.ReLU(s.Track(ops.Add(y, a[3], ops.Into(y))), ops.Into(y)))}
				}, []string{"Conv2D, Add, ReLU"}}.verify(t, d, dt)
			}
		}
	})
}

func TestPackedWeightsGiveTheEagerBitsAndFollowAChange(t *testing.T) {
	for _, dt := range tensor.FloatTypes.List() {
		x, weight := noise(device.Host(), dt, 0, []int{1, 256, 7, 7}), noise(device.Host(), dt, 1, []int{256, 128, 3, 3})
		body := func(s *tensor.Scope, a tensors) tensors {
			return tensors{s.Track(ops.Conv2D(a[0], weight, nil, ops.Pads(1, 1, 1, 1), ops.Groups(2)))}
		}
		first := check.Must(weight.Narrow(0, 0, 1))
		for _, factor := range []float64{1, 2, math.Inf(1)} {
			check.Must(ops.Mul(first, tensor.ScalarOf(dt, factor), ops.Into(first)))
			p := newPlan(t, body, x)
			got, want := check.Must(p.Run(tensors{x}))[0], check.Must(scoped(body)(tensors{x}))[0]
			if !bytes.Equal(check.Must(got.Bytes()), check.Must(want.Bytes())) {
				t.Errorf("%v weights, scaled by %v, give other bits than the eager call", dt, factor)
			}
			check.OK(t, p.Close())
		}
	}
}

func TestPlansShareTheirPackedWeights(t *testing.T) {
	weight := noise(device.Host(), tensor.F32, 1, []int{512, 512, 3, 3})
	defer check.AllocatesUnder(t, 2*4*uint64(weight.Len()))()
	for batch := range 5 {
		newPlan(t, func(s *tensor.Scope, a tensors) tensors {
			return tensors{s.Track(ops.Conv2D(a[0], weight, nil, ops.Pads(1, 1, 1, 1)))}
		}, check.Must(tensor.Spec(device.Host(), tensor.F32, 1+batch, 512, 7, 7)))
	}
}

func TestANormTakesTheAddBeforeIt(t *testing.T) {
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		for _, dt := range layerTypes(d) {
			for _, rows := range [][]int{{3, 1}, {5, 7}, {2, 30, 384}, {9, 4001}} {
				shapes := [][]int{rows, rows[len(rows)-1:], rows}
				layerCase{"after", shapes, func(s *tensor.Scope, a tensors) tensors {
					return tensors{s.Track(ops.LayerNorm(s.Track(ops.Add(a[0], a[2])), a[1], a[1], 1e-5))}
				}, []string{"Add, LayerNorm"}}.verify(t, d, dt)
				layerCase{"before", shapes, func(s *tensor.Scope, a tensors) tensors {
					s.Track(ops.RMSNorm(s.Track(ops.Add(a[0], a[2], ops.Into(a[2]))), a[1], 1e-5, ops.Into(a[0])))
					return nil
				}, []string{"Add, RMSNorm"}}.verify(t, d, dt)
			}
		}
	})
}

func TestLayersFuseOnlyWhereThatKeepsTheResult(t *testing.T) {
	square := slices.Repeat([][]int{{24, 24}}, 4)
	linear := func(s *tensor.Scope, x, weight *tensor.Tensor, opts ...ops.Option) *tensor.Tensor {
		return s.Track(ops.Linear(x, weight, nil, opts...))
	}
	row := func(s *tensor.Scope, x *tensor.Tensor) *tensor.Tensor { return s.Track(x.Select(0, 0)) }
	cases := []layerCase{
		{"both products of a gate", square, func(s *tensor.Scope, a tensors) tensors {
			gate, up := linear(s, a[0], a[1]), linear(s, a[0], a[3])
			return tensors{s.Track(ops.Mul(s.Track(ops.GELU(gate)), up))}
		}, []string{"Linear, GELU, Mul"}},
		{"a gate with an attribute", square, func(s *tensor.Scope, a tensors) tensors {
			gate := linear(s, a[0], a[1], ops.Activation("silu"))
			return tensors{s.Track(ops.Mul(gate, linear(s, a[0], a[3]), ops.Into(gate)))}
		}, []string{"Linear, Mul"}},
		{"a reshaped product", square, func(s *tensor.Scope, a tensors) tensors {
			return tensors{s.Track(ops.Add(s.Track(linear(s, a[0], a[1]).Reshape(2, 12, 24)), s.Track(a[2].Reshape(2, 12, 24))))}
		}, []string{"Linear, Add"}},
		{"a transposed product", square, func(s *tensor.Scope, a tensors) tensors {
			return tensors{s.Track(ops.Add(s.Track(linear(s, a[0], a[1]).Permute(1, 0)), a[3]))}
		}, nil},
		{"a product that is read again", square, func(s *tensor.Scope, a tensors) tensors {
			y := linear(s, a[0], a[1])
			return tensors{s.Track(ops.Add(y, a[3])), s.Track(ops.Sum(y))}
		}, nil},
		{"a product that is read in between", square, func(s *tensor.Scope, a tensors) tensors {
			y := linear(s, a[0], a[1])
			return tensors{s.Track(ops.Sum(y)), s.Track(ops.Add(y, a[3], ops.Into(y)))}
		}, nil},
		{"a product that is added to itself", square, func(s *tensor.Scope, a tensors) tensors {
			y := linear(s, a[0], a[1])
			return tensors{s.Track(ops.Add(y, y))}
		}, nil},
		{"a sum over the product's input", square, func(s *tensor.Scope, a tensors) tensors {
			s.Track(ops.Add(linear(s, a[3], a[1]), a[3], ops.Into(a[3])))
			return nil
		}, nil},
		{"an input that changes", square, func(s *tensor.Scope, a tensors) tensors {
			y := linear(s, a[0], a[1])
			s.Track(ops.Neg(a[0], ops.Into(a[0])))
			return tensors{s.Track(ops.Add(y, a[3]))}
		}, []string{"Linear, Add"}},
		{"an input that changes and is added", square, func(s *tensor.Scope, a tensors) tensors {
			y := linear(s, a[3], a[1])
			return tensors{s.Track(ops.Add(y, s.Track(ops.Neg(a[3], ops.Into(a[3])))))}
		}, nil},
		{"an activation after a gate", square, func(s *tensor.Scope, a tensors) tensors {
			return tensors{s.Track(ops.ReLU(s.Track(ops.Mul(linear(s, a[0], a[1]), a[3]))))}
		}, []string{"Linear, Mul"}},
		{"a sum that is read in between", square, func(s *tensor.Scope, a tensors) tensors {
			sum := s.Track(ops.Add(a[0], a[3]))
			return tensors{s.Track(ops.Sum(sum)), s.Track(ops.RMSNorm(sum, row(s, a[1]), 0))}
		}, []string{"Add, RMSNorm"}},
		{"a sum that is the scale too", square, func(s *tensor.Scope, a tensors) tensors {
			sum := s.Track(ops.Add(a[0], a[3]))
			return tensors{s.Track(ops.RMSNorm(sum, row(s, sum), 0))}
		}, nil},
		{"a broadcast addend", square, func(s *tensor.Scope, a tensors) tensors {
			return tensors{s.Track(ops.RMSNorm(s.Track(ops.Add(linear(s, a[0], a[1]), row(s, a[3]))), row(s, a[2]), 0))}
		}, nil},
	}
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		for _, c := range cases {
			c.verify(t, d, tensor.F32)
		}
	})
}

func TestFusedLayersAllocateNothing(t *testing.T) {
	check.SkipUnderRace(t)
	host := device.Host()
	weight, scale := noise(host, tensor.F32, 1, []int{64, 64, 3, 3}), noise(host, tensor.F32, 2, []int{14})
	square, args := noise(host, tensor.F32, 1, []int{14, 14}), tensors{noise(host, tensor.F32, 0, []int{2, 64, 14, 14})}
	p := newPlan(t, func(s *tensor.Scope, a tensors) tensors {
		x := s.Track(ops.Add(s.Track(ops.Conv2D(a[0], weight, nil, ops.Pads(1, 1, 1, 1))), a[0]))
		y := s.Track(ops.Add(s.Track(ops.Linear(x, square, nil)), x))
		return tensors{s.Track(ops.LayerNorm(s.Track(ops.Add(x, y)), scale, scale, 0))}
	}, args...)
	into := ops.Into(check.Must(p.Run(args))...)
	check.Equal(t, "allocations", testing.AllocsPerRun(100, func() { check.Must(p.Run(args, into)) }), 0) // the pools refill once
}
