package vmath

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/parallel"
	"github.com/tenon/tenon/internal/scalar"
	"github.com/tenon/tenon/tensor"
)

var stride = flag.Uint64("stride", 8191, "TestWorstError tries every stride'th float32; 1 tries them all")

// limits holds the ulps by which an op may be wrong. The others are exact.
var limits = map[string]float64{
	"Exp": 4, "Log": 4, "Sin": 4, "Cos": 4, "Rsqrt": 4, "Tanh": 5, "Sigmoid": 8, "SiLU": 8,
	"Erf": 16, "Pow": 16, "GELU": 16, "GELUTanh": 16,
}

// ulps returns the distance from got to want, in float32 ulps of want.
// It is infinite if only one is NaN, or if their signs differ.
func ulps(got float32, want float64) float64 {
	value := float64(got)
	switch {
	case math.IsNaN(value) && math.IsNaN(want):
		return 0
	case math.IsNaN(value) || math.IsNaN(want) || math.Signbit(value) != math.Signbit(want):
		return math.Inf(1)
	}
	value, want = min(math.Abs(value), 0x1p128), min(math.Abs(want), 0x1p128)
	exponent := max(math.Float64bits(want)>>52, 1023-126)
	return math.Abs(value-want) / math.Float64frombits((exponent-23)<<52)
}

// A sweep is a function of one float32, or of two with the second chosen at random.
type sweep struct {
	name   string
	op     *Op
	exact  func(x, y float64) float64
	second func(random *rand.Rand, x float32) float32
}

func unary(name string, op *Op, exact func(float64) float64) sweep {
	return sweep{name: name, op: op, exact: func(x, _ float64) float64 { return exact(x) }}
}

var sweeps = []sweep{
	unary("Exp", &Exp, scalar.Exp), unary("Log", &Log, scalar.Log), unary("Tanh", &Tanh, math.Tanh), unary("Erf", &Erf, math.Erf),
	unary("Sigmoid", &Sigmoid, scalar.Sigmoid), unary("SiLU", &SiLU, scalar.SiLU),
	unary("GELU", &GELU, scalar.GELU), unary("GELUTanh", &GELUTanh, scalar.GELUTanh),
	unary("Sin", &Sin, scalar.Sin), unary("Cos", &Cos, scalar.Cos),
	unary("Rsqrt", &Rsqrt, func(x float64) float64 { return 1 / math.Sqrt(x) }),
	{"Pow", &Pow, scalar.Pow, func(random *rand.Rand, x float32) float32 {
		// The results cover the range of float32, and a negative base gets an integer power.
		y := (300*random.Float64() - 160) / math.Log2(math.Abs(float64(x)))
		return float32(choose(x < 0, math.Round(y), y))
	}},
}

type worst struct {
	ulps float64
	x, y float32
}

// measure returns each tier's worst error over every stride'th float32.
func (s sweep) measure(stride uint64) (errs [isa.Count]worst) {
	const batch = 4096
	var mutex sync.Mutex
	parallel.For(int((1<<32-1)/stride/batch+1), 1, func(lo, hi int) {
		x, y, got, want := make([]float32, batch), make([]float32, batch), make([]float32, batch), make([]float64, batch)
		for b := lo; b < hi; b++ {
			random := rand.New(rand.NewPCG(uint64(b), 1))
			for i := range x {
				if x[i] = math.Float32frombits(uint32((uint64(b)*batch + uint64(i)) * stride)); s.second != nil {
					y[i] = s.second(random, x[i])
				}
				want[i] = s.exact(float64(x[i]), float64(y[i]))
			}
			for _, tier := range usable {
				s.op[tensor.F32].Routine(tier)(unsafe.Pointer(&got[0]), unsafe.Pointer(&x[0]), unsafe.Pointer(&y[0]), nil, batch, false)
				var w worst
				for i := range x {
					if e := ulps(got[i], want[i]); e > w.ulps {
						w = worst{e, x[i], y[i]}
					}
				}
				mutex.Lock()
				errs[tier] = choose(w.ulps > errs[tier].ulps, w, errs[tier])
				mutex.Unlock()
			}
		}
	})
	return errs
}

func TestWorstError(t *testing.T) {
	for _, s := range sweeps {
		t.Run(s.name, func(t *testing.T) {
			errs := s.measure(choose(testing.Short(), 16**stride+1, *stride))
			var row []string
			for _, tier := range usable {
				w := errs[tier]
				row = append(row, fmt.Sprintf("%v %.2f at %v", tier, w.ulps, w.x))
				if w.ulps > limits[s.name] {
					t.Errorf("%v is wrong by %.2f ulps at (%v, %v), want at most %v", tier, w.ulps, w.x, w.y, limits[s.name])
				}
			}
			t.Log(strings.Join(row, "; "))
		})
	}
}

func TestExactResults(t *testing.T) {
	inf, negativeZero := float32(math.Inf(1)), float32(math.Copysign(0, -1))
	nan := inf - inf
	for i, c := range []struct {
		op         *Op
		x, y, want float32
	}{
		{op: &Exp, x: 0, want: 1}, {op: &Exp, x: -104, want: 0}, {op: &Exp, x: -inf, want: 0},
		{op: &Exp, x: 89, want: inf}, {op: &Exp, x: inf, want: inf},
		{op: &Log, x: 1, want: 0}, {op: &Log, x: negativeZero, want: -inf}, {op: &Log, x: inf, want: inf}, {op: &Log, x: -1, want: nan},
		{op: &Tanh, x: 9.1, want: 1}, {op: &Tanh, x: -inf, want: -1}, {op: &Tanh, x: negativeZero, want: negativeZero},
		{op: &Erf, x: 4, want: 1}, {op: &Erf, x: -inf, want: -1}, {op: &Erf, x: negativeZero, want: negativeZero},
		{op: &Sigmoid, x: 0, want: 0.5}, {op: &Sigmoid, x: inf, want: 1}, {op: &Sigmoid, x: -inf, want: 0},
		{op: &SiLU, x: inf, want: inf}, {op: &SiLU, x: -1e30, want: negativeZero},
		{op: &GELU, x: inf, want: inf}, {op: &GELU, x: -1e30, want: negativeZero}, {op: &GELU, x: negativeZero, want: negativeZero},
		{op: &GELUTanh, x: 1e30, want: 1e30}, {op: &GELUTanh, x: -1e30, want: negativeZero},
		{op: &Sin, x: negativeZero, want: negativeZero}, {op: &Sin, x: inf, want: nan}, {op: &Sin, x: math.Pi / 2, want: 1},
		{op: &Cos, x: 0, want: 1}, {op: &Cos, x: math.Pi, want: -1},
		{&Pow, nan, 0, 1}, {&Pow, 1, nan, 1}, {&Pow, -1, inf, 1}, {&Pow, negativeZero, -3, -inf}, {&Pow, -inf, 0.5, inf},
		{&Pow, -8, 1.0 / 3, nan}, {&Pow, -3, 3, -27}, {&Pow, 10, 7, 1e7}, {&Pow, 49, 0.5, 7}, {&Pow, 0.5, inf, 0},
		{&Mod, -6, 3, negativeZero}, {&Mod, 5, inf, 5}, {&Mod, 5, 0, nan}, {&Mod, 0x1p127, 0x3p-149, 0x1p-149},
	} {
		for _, tier := range usable {
			var got float32
			c.op[tensor.F32].Routine(tier)(unsafe.Pointer(&got), unsafe.Pointer(&c.x), unsafe.Pointer(&c.y), nil, 1, false)
			if ulps(got, float64(c.want)) != 0 {
				t.Errorf("case %d on %v: (%v, %v) gives %v, want %v", i, tier, c.x, c.y, got, c.want)
			}
		}
	}
}
