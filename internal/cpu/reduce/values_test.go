package reduce_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// along returns a call of op on one axis of x.
func along(op string, x *tensor.Tensor, axis int) call {
	c := call{op, []*tensor.Tensor{x}, map[string]any{"axis": axis}}
	if slices.Contains(folds, op) {
		c.attrs = map[string]any{"axes": []int{axis}}
	} else if op == "TopK" {
		c.attrs["k"] = min(2, x.Shape()[axis])
	}
	return c
}

// normOf returns a call of a norm on one row, with a scale of ones.
func normOf(op string, dt tensor.DType, row ...float64) call {
	inputs := []*tensor.Tensor{fromFloats(dt, row, len(row)), repeated(dt, 1, len(row))}
	return call{op, inputs, map[string]any{"epsilon": 1e-5}}
}

func repeated(dt tensor.DType, value float64, shape ...int) *tensor.Tensor {
	return check.Must(tensor.ScalarOf(dt, value).BroadcastTo(shape...))
}

// gives wants c's first output to hold some values on every tier.
func (c call) gives(t *testing.T, want ...float64) {
	t.Helper()
	for _, tier := range isa.Usable() {
		got := c.run(tier)[:1]
		c.compare(t, tier, got, []*tensor.Tensor{fromFloats(got[0].DType(), want, len(want))})
	}
}

// Line i has the odd value at position i, and from there on if it repeats. The matrix is searched both ways.
func TestNaNAndTiesAtEveryPosition(t *testing.T) {
	for n := 1; n <= 70; n++ {
		if testing.Short() && n%23 != 1 {
			continue
		}
		for _, odd := range []struct {
			value   float64
			repeats bool
		}{{math.NaN(), false}, {math.NaN(), true}, {5, true}, {-5, true}} {
			values := make([]float64, n*n)
			for i := range values {
				if line, at := i/n, i%n; at == line || at > line && odd.repeats {
					values[i] = odd.value
				}
			}
			x := fromFloats(tensor.FloatTypes.List()[n%4], values, n, n)
			for _, op := range append([]string{"Softmax"}, selections...) {
				along(op, x, 1).check(t)
				along(op, check.Must(ops.Transpose(x)), 0).check(t)
			}
		}
	}
	along("ArgMax", fromFloats(tensor.F32, []float64{1, 5, 5}, 3), 0).gives(t, 1)
}

func TestLinesOfOneExtremeValue(t *testing.T) {
	for _, dt := range tensor.RealTypes.List() {
		for _, value := range []float64{math.Inf(-1), math.Inf(1), math.NaN()} {
			x := check.Must(ops.Cast(repeated(tensor.F64, value, 11, 300), dt))
			for _, op := range selections {
				along(op, x, 0).check(t)
				along(op, x, 1).check(t)
			}
		}
	}
}

func TestLongSumsStayAccurate(t *testing.T) {
	rows := 1 << 25
	if testing.Short() {
		rows = 1 << 18
	}
	along("Sum", repeated(tensor.F32, 1, rows, 2), 0).gives(t, float64(rows), float64(rows))

	// Adding these one by one in float32 is wrong in the third digit.
	const length, tenth = 1 << 18, float64(float32(0.1))
	for _, lines := range []int{1, 3, 8} {
		x := check.Must(ops.Copy(repeated(tensor.F32, tenth, length, lines)))
		along("Mean", x, 0).gives(t, slices.Repeat([]float64{tenth}, lines)...)
		for _, tier := range isa.Usable() {
			for i, got := range check.Must(tensor.Data[float32](along("CumSum", x, 0).run(tier)[0])) {
				if want := tenth * float64(i/lines+1); math.Abs(float64(got)-want) > 4e-6*want {
					t.Fatalf("CumSum of %d lines on %v: element %d is %v, want %v", lines, tier, i, got, want)
				}
			}
		}
	}
	along("Sum", repeated(tensor.BF16, 1, 4096), 0).gives(t, 4096)
	along("Mean", repeated(tensor.F16, 60000, 49), 0).gives(t, 60000)
}

func TestNormsNeitherCancelNorOverflow(t *testing.T) {
	normOf("LayerNorm", tensor.F32, 30001, 30002).gives(t, -0.99998, 0.99998)
	normOf("LayerNorm", tensor.F32, slices.Repeat([]float64{30001, 30002, 30002}, 3333)...).check(t)
	normOf("LayerNorm", tensor.F32, slices.Repeat([]float64{1234.567}, 77)...).gives(t, make([]float64, 77)...)
	normOf("RMSNorm", tensor.F16, slices.Repeat([]float64{1000}, 100)...).gives(t, slices.Repeat([]float64{1}, 100)...)
}

func TestARedoLeavesOtherLinesAlone(t *testing.T) {
	const lines, length = 20, 50
	values := make([]float64, lines*length)
	for i := range values {
		values[i] = 1 + math.Sin(float64(i))/4
	}
	usual := fromFloats(tensor.F32, values, lines, length)
	values[0], values[1] = 3e38, 3e38
	overflowing := fromFloats(tensor.F32, values, lines, length)
	for _, op := range append([]string{"Sum", "Prod", "Mean"}, norms...) {
		c := newCall(rand.New(rand.NewPCG(7, 7)), op, tensor.F32, []int{lines, length}, []int{1})
		for _, tier := range isa.Usable() {
			laterLines := func(x *tensor.Tensor) []float64 {
				c.inputs[0] = x
				return floatsOf(check.Must(c.run(tier)[0].Narrow(0, 1, lines-1)))
			}
			if !slices.Equal(laterLines(overflowing), laterLines(usual)) {
				t.Errorf("%v on %v: an overflow in the first line changes others", c, tier)
			}
		}
	}
}

func TestSoftmaxOfExtremes(t *testing.T) {
	nan, low := math.NaN(), math.Inf(-1)
	for _, dt := range tensor.FloatTypes.List() {
		x := fromFloats(dt, []float64{1000, 0, low, low, low, -1000, math.Inf(1), 0}, 4, 2)
		along("Softmax", x, 1).gives(t, 1, 0, nan, nan, 0, 1, nan, nan)
		along("LogSoftmax", x, 1).gives(t, 0, -1000, nan, nan, low, 0, nan, nan)
		along("Softmax", fromFloats(dt, []float64{1, 0, 80, 0}, 2, 2), 1).check(t)

		// Whole tiles are masked.
		masked := slices.Repeat([]float64{low}, 20000)
		masked[len(masked)-1] = -3
		along("Softmax", fromFloats(dt, masked, len(masked)), 0).check(t)
	}
}

func TestTopKOfAnyOrderAndK(t *testing.T) {
	const n = 3001
	random := rand.New(rand.NewPCG(5, 5))
	for _, value := range []func(i int) float64{
		func(i int) float64 { return float64(i) },
		func(i int) float64 { return float64(-i) },
		func(i int) float64 { return float64(i % 7) },
		func(i int) float64 { return math.Copysign(0, float64(i%3-1)) },
		func(i int) float64 { return math.Ldexp(random.NormFloat64(), i%200-100) },
	} {
		values := make([]float64, n)
		for i := range values {
			values[i] = value(i)
		}
		for i, k := range []int{1, 2, 8, 9, 17, 50, 93, 94, 700, n - 1, n} {
			c := along("TopK", fromFloats(tensor.FloatTypes.List()[i%4], values, n), 0)
			c.attrs["k"] = k
			c.check(t)
		}
	}
}

// The least value of a dtype has the lowest key, and must still be told from an element that has been taken.
func TestTopKOfShortLinesOfExtremes(t *testing.T) {
	extremes := []float64{math.Inf(-1), math.Inf(1), math.Inf(-1), 0, math.NaN(), math.Inf(-1), 1}
	for _, dt := range (tensor.IntTypes | tensor.FloatTypes).List() {
		for _, n := range []int{1, 3, 7, 22, 128} {
			values := make([]float64, 3*n)
			for i := range values {
				values[i] = extremes[i%len(extremes)]
			}
			for _, k := range []int{1, min(n, 2), n} {
				c := along("TopK", fromFloats(dt, values, 3, n), 1)
				c.attrs["k"] = k
				c.check(t)
			}
		}
	}
}
