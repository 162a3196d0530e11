package ops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// These calls are larger than the conformance suite's, and reach the methods that kernels keep for large arrays.
func TestLargeCallsMatchTheReference(t *testing.T) {
	type attrs = map[string]any
	random := rand.New(rand.NewPCG(3, 4))
	around := func(mean float64, shape ...int) *tensor.Tensor {
		return generated(tensor.F32, func(int) float64 { return mean + random.NormFloat64() }, shape...)
	}
	below := func(dim int, shape ...int) *tensor.Tensor {
		return generated(tensor.I64, func(int) float64 { return float64(random.IntN(2*dim) - dim) }, shape...)
	}
	of := func(inputs ...*tensor.Tensor) []*tensor.Tensor { return inputs }
	for _, c := range []struct {
		op     string
		inputs []*tensor.Tensor
		attrs  attrs
	}{
		{"Var", of(around(1e4, 20_001, 37)), attrs{"axes": []int{0}}},
		{"PutAlong", of(around(0, 9, 1100), below(1100, 9, 300), around(0, 9, 300)), attrs{"axis": 1, "combine": "add"}},
		{"PutAlong", of(around(0, 40, 3), below(40, 9001, 3), around(0, 9001, 3)), attrs{"axis": 0, "combine": "min"}},
		{"GroupNorm", of(around(50, 2, 12, 57, 75), around(0, 12), around(0, 12)), attrs{"groups": 3, "epsilon": 1e-5}},
		{"GroupNorm", of(around(0, 1, 2200, 5), around(0, 2200), nil), attrs{"groups": 2, "epsilon": 1e-5}},
		{"Resize", of(around(0, 1, 2, 37, 2301)), attrs{"size": []int{9, 301}, "mode": "cubic", "antialias": true}},
		{"Resize", of(around(0, 1, 1, 3, 1201)), attrs{"size": []int{7, 3601}, "mode": "cubic", "align_corners": true}},
		{"Resize", of(around(0, 1, 3, 300, 200)), attrs{"size": []int{2, 9}, "antialias": true}},
		{"ConvTranspose2D", of(around(0, 2, 3, 9, 20), around(0, 3, 5, 4, 4), nil), attrs{"strides": []int{2, 2}, "pads": []int{1, 3, 1, 0}}},
		{"ConvTranspose2D", of(around(0, 2, 34, 9, 21), around(0, 34, 23, 3, 4), around(0, 46)), attrs{
			"strides": []int{2, 3}, "dilations": []int{1, 2}, "pads": []int{1, 7, 0, 2}, "output_padding": []int{1, 0}, "groups": 2, "activation": "relu",
		}},
	} {
		want := floatsOf(check.Must(ops.Call(c.op, c.inputs, c.attrs, ops.Kernel("reference")))[0])
		tolerance := 2e-6 * max(slices.Max(want), -slices.Min(want))
		t.Run(fmt.Sprint(c.op, c.inputs[0].Shape()), func(t *testing.T) {
			eachTunedTarget(t, func(t *testing.T, g target) {
				inputs := slices.Clone(c.inputs)
				for i, x := range inputs {
					if x != nil {
						inputs[i] = g.put(x)
					}
				}
				for i, got := range floatsOf(check.Must(ops.Call(c.op, inputs, c.attrs, g.force))[0]) {
					if !(math.Abs(got-want[i]) <= tolerance) {
						t.Fatalf("element %d is %v, want %v", i, got, want[i])
					}
				}
			})
		})
	}
}

func TestAnInfiniteWeightOfATransposedLayerStaysWhereItReaches(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	pair := func(least, choices int) []int {
		return []int{least + random.IntN(choices), least + random.IntN(choices)}
	}
	for range 40 {
		groups, pixels, taps, strides := 1+random.IntN(2), pair(2, 6), pair(1, 4), pair(1, 3)
		dt := []tensor.DType{tensor.F32, tensor.BF16}[random.IntN(2)]
		x := generated(dt, func(int) float64 { return float64(1 + random.IntN(2)) }, 2, 2*groups, pixels[0], pixels[1])
		infinite := random.IntN(2 * groups * 3 * taps[0] * taps[1])
		w := generated(dt, func(i int) float64 {
			if i == infinite {
				return math.Inf(1)
			}
			return float64(random.IntN(3) - 1)
		}, 2*groups, 3, taps[1], taps[0])
		bias := generated(dt, func(i int) float64 { return float64(i) }, 3*groups)
		attrs := map[string]any{
			"strides": strides, "dilations": pair(1, 2), "groups": groups, "activation": "relu",
			"pads": []int{random.IntN(2), 0, 0, random.IntN(2)}, "output_padding": []int{random.IntN(strides[0]), random.IntN(strides[1])},
		}
		turn := random.IntN(2) == 0 // the operands are then views that no one product can take
		call := func(g target) []float64 {
			inputs := []*tensor.Tensor{g.put(x), g.put(w), g.put(bias)}
			for i := 0; turn && i < 2; i++ {
				inputs[i] = check.Must(inputs[i].Permute(0, 1, 3, 2))
			}
			return floatsOf(check.Must(ops.Call("ConvTranspose2D", inputs, attrs, g.force))[0])
		}
		want := call(target{device: device.Host(), force: ops.Kernel("reference")})
		eachTunedTarget(t, func(t *testing.T, g target) {
			if got := call(g); !slices.Equal(got, want) {
				t.Fatalf("%v by %v with %v:\ngot  %v\nwant %v", x.Shape(), w.Shape(), attrs, got, want)
			}
		})
	}
}

func TestCumSumOfOneLongLine(t *testing.T) {
	eachTunedTarget(t, func(t *testing.T, g target) {
		length := 100_003
		if g.name == "cuda" {
			length = 9_000_001 // which has three levels of carries
		}
		random := rand.New(rand.NewPCG(5, 6))
		terms := generated(tensor.F64, func(int) float64 { return float64(random.IntN(2)) * float64(random.Float32()) }, length)
		for dt, epsilon := range map[tensor.DType]float64{tensor.F32: 0x1p-24, tensor.BF16: 0x1p-12, tensor.I64: 0} {
			if g.name == "opencl" && dt != tensor.F32 {
				continue
			}
			x := check.Must(ops.Cast(check.Must(ops.Mul(terms, tensor.Scalar(1024.0))), dt))
			values, y := floatsOf(x), g.put(x)
			sums, exact := floatsOf(check.Must(ops.CumSum(y, 0, ops.Into(y), g.force))), 0.0
			for i, term := range values {
				if exact += term; !(math.Abs(sums[i]-exact) <= 20*epsilon*exact) {
					t.Fatalf("%v: sum %d is %v, want %v", dt, i, sums[i], exact)
				}
				if i > 0 && (sums[i] < sums[i-1] || term == 0 && sums[i] != sums[i-1]) {
					t.Fatalf("%v: adding %v at %d takes the sum from %v to %v", dt, term, i, sums[i-1], sums[i])
				}
			}
		}
	})
}
