package ops_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// These are the hazards of arithmetic, each with the right value.

// floats puts values on the target, in a dtype and a shape.
func (g target) floats(dt tensor.DType, values []float64, shape ...int) *tensor.Tensor {
	return g.put(check.Must(ops.Cast(check.Must(tensor.FromSlice(values, shape...)), dt)))
}

func floatsOf(x *tensor.Tensor) []float64 {
	return check.Must(tensor.Values[float64](check.Must(ops.Cast(check.Must(x.To(device.Host())), tensor.F64))))
}

// wantNear allows each value a relative error. Below float32's least normal number, it is relative to that.
func wantNear(t *testing.T, what string, x *tensor.Tensor, relative float64, want ...float64) {
	t.Helper()
	got := floatsOf(x)
	check.Equal(t, "the length of "+what, len(got), len(want))
	for i, w := range want[:min(len(got), len(want))] {
		near := math.Abs(got[i]-w) <= relative*max(math.Abs(w), 0x1p-126) && !math.IsInf(w, 0)
		if same := got[i] == w || math.IsNaN(got[i]) && math.IsNaN(w); !same && !near {
			t.Errorf("%s: element %d is %v, want %v", what, i, got[i], w)
			return
		}
	}
}

const ulp = 0x1p-23 // at most, relative to a float32

func TestOneNaNAtEachPosition(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		for n := 1; n <= 70; n++ {
			// Row i has its NaN at position i.
			diagonal := func(others float64) []float64 {
				values := slices.Repeat([]float64{others}, n*n)
				for i := range n {
					values[i*n+i] = math.NaN()
				}
				return values
			}
			x := g.floats(tensor.F32, diagonal(-1), n, n)
			wantNear(t, fmt.Sprint("Max of ", n), check.Must(ops.Max(x, ops.Axes(1), g.force)), 0, slices.Repeat([]float64{math.NaN()}, n)...)
			wantNear(t, fmt.Sprint("ReLU of ", n), check.Must(ops.ReLU(x, g.force)), 0, diagonal(0)...)
			wantNear(t, fmt.Sprint("Exp of ", n), check.Must(ops.Exp(x, g.force)), 4*ulp, diagonal(1/math.E)...)
		}
		check.Values[int64](t, check.Must(ops.ArgMax(g.floats(tensor.F32, []float64{1, 5, 5}, 3), 0, g.force)), 1)
	})
}

func TestExpAtTheEndsOfItsRange(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		y := check.Must(ops.Exp(g.floats(tensor.F32, []float64{-90, -104, 88.7, 89}, 4), g.force))
		wantNear(t, "Exp", y, 4*ulp, math.Exp(-90), 0, math.Exp(float64(float32(88.7))), math.Inf(1))
		y = check.Must(ops.Softmax(g.floats(tensor.F32, []float64{1, 0, 200, 0}, 2, 2), 1, g.force))
		wantNear(t, "Softmax", y, 8*ulp, math.E/(1+math.E), 1/(1+math.E), 1, 0)
	})
}

func TestNothingIsComputedInTooFewBits(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		const n = 96
		all := func(value float64, count int) []float64 { return slices.Repeat([]float64{value}, count) }
		y := check.Must(ops.RMSNorm(g.floats(tensor.F16, all(1000, n), n), g.floats(tensor.F16, all(1, n), n), 1e-5, g.force))
		wantNear(t, "RMSNorm", y, 0, all(1, n)...)
		y = check.Must(ops.LayerNorm(g.floats(tensor.F32, []float64{30001, 30002}, 2), g.floats(tensor.F32, all(1, 2), 2), nil, 1e-5, g.force))
		wantNear(t, "LayerNorm", y, 8*ulp, -0.99998, 0.99998)

		identity := make([]float64, n*n)
		for i := range n {
			identity[i*n+i] = 1
		}
		y = check.Must(ops.MatMul(g.floats(tensor.F32, all(2049.25, n*n), n, n), g.floats(tensor.F32, identity, n, n), g.products(tensor.F32)))
		wantNear(t, "MatMul", y, 0, all(2049.25, n*n)...)
	})
}
