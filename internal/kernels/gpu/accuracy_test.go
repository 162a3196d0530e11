package gpu_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/kernels/reference"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

var stride = flag.Uint64("stride", 16381, "TestWorstError tries every stride'th float32; 1 tries them all")

// exact returns the function that c approximates.
func (c mapCall) exact() func(x, y float64) float64 {
	if f := reference.Functions[c.Name]; f != nil {
		return func(x, _ float64) float64 { return f(x) }
	}
	return map[string]func(x, y float64) float64{"Div": func(x, y float64) float64 { return x / y }, "Pow": math.Pow,
		"Atan2": numeric.Atan2, "FloorDiv": numeric.FloorDiv}[c.Name]
}

// limit returns the ulps by which c may differ from the reference kernel.
func (c mapCall) limit(dt tensor.DType) float64 {
	if dt.Size() == 2 {
		return min(c.ULPs, 1)
	}
	return c.ULPs
}

// formats holds each float's bits of mantissa and greatest exponent.
var formats = [...]struct{ mantissa, exponent int }{
	tensor.F16: {10, 15}, tensor.BF16: {7, 127}, tensor.F32: {23, 127}, tensor.F64: {52, 1023},
}

// ulps returns the distance from got to want in units of the last place that want has as a dt.
// It is infinite if only one is NaN, or if their signs differ.
func ulps(got, want float64, dt tensor.DType) float64 {
	if math.IsNaN(got) && math.IsNaN(want) {
		return 0
	}
	if math.IsNaN(got) || math.IsNaN(want) || math.Signbit(got) != math.Signbit(want) {
		return math.Inf(1)
	}
	f := formats[dt]
	overflow := min(math.Ldexp(2, f.exponent), math.MaxFloat64)
	got, want = min(math.Abs(got), overflow), min(math.Abs(want), overflow)
	exponent := max(int(math.Float64bits(want)>>52)-1023, 1-f.exponent)
	return math.Ldexp(math.Abs(got-want), f.mantissa-exponent)
}

// secondInput returns a y for which the results cover the range of float32.
func secondInput(op string, random *rand.Rand, x float32) float32 {
	if op == "Div" {
		return math.Float32frombits(random.Uint32())
	}
	if op != "Pow" {
		return x * float32(math.Ldexp(random.NormFloat64(), 2-random.IntN(32)))
	}
	y := (290*random.Float64() - 155) / math.Log2(math.Abs(float64(x)))
	if x < 0 {
		y = math.Round(y)
	}
	return float32(y)
}

// TestWorstError logs the figures of docs/accuracy.md.
func TestWorstError(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many builds")
	}
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		const batch = 1 << 23
		total := (1<<32-1) / *stride + 1
		xs, ys := make([]float32, min(batch, total)), make([]float32, min(batch, total))
		for row := range table.Rows {
			if row.ULPs == 0 {
				continue
			}
			f, binary := mapCall{row}, len(row.Op.Inputs) == 2
			exact := f.exact()
			var worst struct {
				sync.Mutex
				ulps float64
				x, y float32
			}
			for first := uint64(0); first < total; first += batch {
				x, y := xs[:min(batch, total-first)], ys[:min(batch, total-first)]
				parallel.For(len(x), 4096, func(lo, hi int) {
					for i := lo; i < hi; i++ {
						if x[i] = math.Float32frombits(uint32((first + uint64(i)) * *stride)); binary {
							y[i] = secondInput(f.Name, rand.New(rand.NewPCG(first, uint64(i))), x[i])
						}
					}
				})
				inputs := []*tensor.Tensor{tensor.Vector(x)}
				if binary {
					inputs = append(inputs, tensor.Vector(y))
				}
				got := check.Must(tensor.Data[float32](f.on(d, inputs...)))
				parallel.For(len(x), 4096, func(lo, hi int) {
					most, at := 0.0, lo
					for i := lo; i < hi; i++ {
						if e := ulps(float64(got[i]), exact(float64(x[i]), float64(y[i])), tensor.F32); e > most {
							most, at = e, i
						}
					}
					worst.Lock()
					defer worst.Unlock()
					if most > worst.ulps {
						worst.ulps, worst.x, worst.y = most, x[at], y[at]
					}
				})
			}
			t.Logf("%v: %.2f ulps at %v", f, worst.ulps, worst.x)
			if worst.ulps > f.ULPs {
				t.Errorf("%v is wrong by %.2f ulps at (%v, %v), want at most %v", f, worst.ulps, worst.x, worst.y, f.ULPs)
			}
		}
	})
}

func TestLimitsAreReachedExactly(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		inf := math.Inf(1)
		for _, dt := range (mapDTypes() & tensor.FloatTypes).List() {
			x := cast(tensor.Vector([]float64{-inf, -800, 0, 800, inf}), dt)
			for op, want := range map[string][]float64{
				"Exp": {0, 0, 1, inf, inf}, "Erf": {-1, -1, 0, 1, 1}, "Tanh": {-1, -1, 0, 1, 1}, "Sigmoid": {0, 0, 0.5, 1, 1},
			} {
				check.Values(t, cast(mapCallOf(op).on(d, x), tensor.F64), want...)
			}
		}
		check.Values(t, mapCallOf("Exp").on(d, tensor.Vector([]float32{-104, 89})), 0, float32(inf))
		check.Values[float32](t, mapCallOf("Tanh").on(d, tensor.Vector([]float32{-10, 10})), -1, 1)
		check.Values[float32](t, mapCallOf("Erf").on(d, tensor.Vector([]float32{-4, 4})), -1, 1)
	})
}

func TestFloat64GELUKeepsItsTail(t *testing.T) {
	var x []float64
	for v := -41.0; v < 10; v += 0.0137 {
		x = append(x, v)
	}
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		for _, c := range []mapCall{mapCallOf("GELU"), mapCallOf("GELUTanh")} {
			c.verify(t, d, tensor.Vector(x))
		}
	})
}
