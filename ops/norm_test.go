package ops_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// layerNorm returns the norm of each row of a float64 matrix, computed in dt with a scale of ones.
func (g target) layerNorm(x *tensor.Tensor, dt tensor.DType) []float64 {
	ones := check.Must(ops.Fill(tensor.ScalarOf(dt, 1), []int{x.Dim(1)}))
	y := check.Must(ops.LayerNorm(g.put(check.Must(ops.Cast(x, dt))), g.put(ones), nil, 1e-5, g.force))
	return floatsOf(y)
}

// The rounding of a large mean is far greater than epsilon, and even its square can overflow.
func TestLayerNormOfAConstantRowIsZero(t *testing.T) {
	const rows, length = 60, 77
	eachTarget(t, func(t *testing.T, g target) {
		for dt, largest := range map[tensor.DType]float64{tensor.F32: 1e35, tensor.F64: 1e305} {
			var values []float64
			for row := range rows {
				values = append(values, slices.Repeat([]float64{math.Pow(largest, float64(row+1)/rows)}, length)...)
			}
			for i, got := range g.layerNorm(check.Must(tensor.FromSlice(values, rows, length)), dt) {
				if !(math.Abs(got) <= 1e-5) {
					t.Errorf("a %v row of %v gives %v, want 0", dt, values[i], got)
					break
				}
			}
		}
	})
}

func TestLayerNormIgnoresALargeOffset(t *testing.T) {
	spread := math.Sqrt(2.0/9 + 1e-5)
	want := []float64{-1 / (3 * spread), -1 / (3 * spread), 2 / (3 * spread)}
	eachTarget(t, func(t *testing.T, g target) {
		for dt, offset := range map[tensor.DType]float64{tensor.F32: 1e7, tensor.F64: 1e15} {
			got := g.layerNorm(check.Must(tensor.FromSlice([]float64{offset, offset, offset + 1}, 1, 3)), dt)
			if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-5 }) {
				t.Errorf("%v plus 0, 0, 1 in %v gives %v, want %v", offset, dt, got, want)
			}
		}
	})
}

// The CPU measures a row again only if its mean is large beside its spread. Each row's bits must be its own.
func TestLayerNormOfRowsWithEveryMean(t *testing.T) {
	const length = 333
	means := []float64{0, 0.5, 0.69, 0.72, -1, 3, -40, 1e4}
	value := func(i int) float64 { return float64(float32(means[i/length] + math.Sin(float64(i)))) }
	x := generated(tensor.F64, value, len(means), length)
	eachHostTarget(t, func(t *testing.T, g target) {
		want := target{device: g.device, force: ops.Kernel("reference")}.layerNorm(x, tensor.F64)
		got := g.layerNorm(x, tensor.F32)
		for i := range want {
			if !(math.Abs(got[i]-want[i]) <= 1e-6) {
				t.Fatalf("element %d, in a row about %v, is %v, want %v", i, means[i/length], got[i], want[i])
			}
		}
		for row, mean := range means {
			alone := g.layerNorm(generated(tensor.F64, func(i int) float64 { return value(row*length + i) }, 1, length), tensor.F32)
			if !slices.Equal(alone, got[row*length:][:length]) {
				t.Errorf("the row about %v has other bits alone", mean)
			}
		}
	})
}
