package elementwise_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/kernels/table"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

const defaultStride = 8191

var stride = flag.Uint64("stride", defaultStride, "TestWorstError tries every stride'th float32; 1 tries them all")

// limit returns the ulps by which the CPU's result may be wrong.
func limit(row *table.Row) float64 { return choose(row.ExactOnCPU, 0, row.ULPs) }

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// ulps returns the distance from got to want, in float32 ulps of want.
// It is infinite if only one is NaN, or if their signs differ.
func ulps(got float32, want float64) float64 {
	const signBit, infinity, overflow = 1 << 63, 0x7ff << 52, (1023 + 128) << 52
	a, b := math.Float64bits(float64(got)), math.Float64bits(want)
	switch gotNaN, wantNaN := a&^signBit > infinity, b&^signBit > infinity; {
	case gotNaN && wantNaN:
		return 0
	case gotNaN || wantNaN || a^b >= signBit:
		return math.Inf(1)
	}
	a, b = min(a&^signBit, overflow), min(b&^signBit, overflow)
	perUlp := math.Float64frombits((2*1023 + 23 - max(b>>52, 1023-126)) << 52)
	return math.Abs(math.Float64frombits(a)-math.Float64frombits(b)) * perUlp
}

// exponentFor returns a y such that x^y is anywhere in the range of float32. For a negative x it is an integer.
func exponentFor(random *rand.Rand, x float32) float32 {
	y := (300*random.Float64() - 160) / math.Log2(math.Abs(float64(x)))
	return float32(choose(x < 0, math.Round(y), y))
}

type worst struct {
	ulps float64
	x, y float32
}

func worse(a, b worst) worst { return choose(b.ulps > a.ulps, b, a) }

func worstOf(x, y, got []float32, want []float64) (w worst) {
	for i := range x {
		if e := ulps(got[i], want[i]); e > w.ulps {
			w = worst{e, x[i], y[i]}
		}
	}
	return w
}

// measure returns each tier's worst error over every stride'th float32, against the same op in float64.
func measure(op *simd.Op, stride uint64) (errs [isa.Count]worst) {
	const batch = 1024
	// A dense sweep takes its float64s from the vector code, for speed. The generic tier, which rounds
	// those of the Go functions, is then only sampled, and shows that the two agree.
	genericEvery := max(1, int(defaultStride/stride))
	exact := op[tensor.F64].Routine(choose(genericEvery > 1, isa.Best(), isa.Generic))
	var mutex sync.Mutex
	parallel.For(int((1<<32-1)/stride/batch+1), 1, func(lo, hi int) {
		var x, y, got, previous [batch]float32
		var wideY, want [batch]float64
		var own [isa.Count]worst
		random := rand.NewPCG(0, 0)
		for b := lo; b < hi; b++ {
			random.Seed(uint64(b), 1)
			for i := range x {
				x[i] = math.Float32frombits(uint32((uint64(b)*batch + uint64(i)) * stride))
				switch op {
				case &simd.Pow:
					y[i] = exponentFor(rand.New(random), x[i])
				case &simd.Atan2, &simd.FloorDiv:
					y[i] = x[i] * float32(math.Ldexp(rand.New(random).NormFloat64(), -int(random.Uint64()%32)+2))
				}
				want[i], wideY[i] = float64(x[i]), float64(y[i])
			}
			exact(unsafe.Pointer(&want), unsafe.Pointer(&want), unsafe.Pointer(&wideY), nil, batch, false)
			var w worst
			for i, tier := range usable[choose(b%genericEvery == 0 || len(usable) == 1, 0, 1):] {
				op[tensor.F32].Routine(tier)(unsafe.Pointer(&got), unsafe.Pointer(&x), unsafe.Pointer(&y), nil, batch, false)
				if i == 0 || *(*[batch]uint32)(unsafe.Pointer(&got)) != *(*[batch]uint32)(unsafe.Pointer(&previous)) {
					w, previous = worstOf(x[:], y[:], got[:], want[:]), got
				}
				own[tier] = worse(own[tier], w)
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		for tier, w := range own {
			errs[tier] = worse(errs[tier], w)
		}
	})
	return errs
}

func TestWorstError(t *testing.T) {
	for o := range table.Rows {
		if limit(o) == 0 {
			continue
		}
		t.Run(o.Name, func(t *testing.T) {
			errs := measure(simd.Find(o.Name, o.Result), choose(testing.Short(), 16**stride+1, *stride))
			var row []string
			for _, tier := range usable {
				w := errs[tier]
				row = append(row, fmt.Sprintf("%v %.2f at %v", tier, w.ulps, w.x))
				if w.ulps > limit(o) {
					t.Errorf("%v is wrong by %.2f ulps at (%v, %v), want at most %v", tier, w.ulps, w.x, w.y, limit(o))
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
		op         *simd.Op
		x, y, want float32
	}{
		{op: &simd.Exp, x: 0, want: 1}, {op: &simd.Exp, x: -104, want: 0}, {op: &simd.Exp, x: -inf, want: 0},
		{op: &simd.Exp, x: 89, want: inf}, {op: &simd.Exp, x: inf, want: inf},
		{op: &simd.Log, x: 1, want: 0}, {op: &simd.Log, x: negativeZero, want: -inf}, {op: &simd.Log, x: inf, want: inf}, {op: &simd.Log, x: -1, want: nan},
		{op: &simd.Tanh, x: 9.1, want: 1}, {op: &simd.Tanh, x: -inf, want: -1}, {op: &simd.Tanh, x: negativeZero, want: negativeZero},
		{op: &simd.Erf, x: 4, want: 1}, {op: &simd.Erf, x: -inf, want: -1}, {op: &simd.Erf, x: negativeZero, want: negativeZero},
		{op: &simd.Sigmoid, x: 0, want: 0.5}, {op: &simd.Sigmoid, x: inf, want: 1}, {op: &simd.Sigmoid, x: -inf, want: 0},
		{op: &simd.SiLU, x: inf, want: inf}, {op: &simd.SiLU, x: -1e30, want: negativeZero},
		{op: &simd.GELU, x: -inf, want: nan}, {op: &simd.GELU, x: 0, want: 0},
		{op: &simd.GELU, x: inf, want: inf}, {op: &simd.GELU, x: -1e30, want: negativeZero}, {op: &simd.GELU, x: negativeZero, want: negativeZero},
		{op: &simd.GELUTanh, x: 1e30, want: 1e30}, {op: &simd.GELUTanh, x: -1e30, want: negativeZero},
		{op: &simd.Sin, x: negativeZero, want: negativeZero}, {op: &simd.Sin, x: inf, want: nan}, {op: &simd.Sin, x: math.Pi / 2, want: 1},
		{op: &simd.Cos, x: 0, want: 1}, {op: &simd.Cos, x: math.Pi, want: -1},
		{&simd.Pow, nan, 0, 1}, {&simd.Pow, 1, nan, 1}, {&simd.Pow, -1, inf, 1}, {&simd.Pow, negativeZero, -3, -inf}, {&simd.Pow, -inf, 0.5, inf},
		{&simd.Pow, -8, 1.0 / 3, nan}, {&simd.Pow, -3, 3, -27}, {&simd.Pow, 10, 7, 1e7}, {&simd.Pow, 49, 0.5, 7}, {&simd.Pow, 0.5, inf, 0},
		{op: &simd.Expm1, x: negativeZero, want: negativeZero}, {op: &simd.Expm1, x: -inf, want: -1}, {op: &simd.Expm1, x: 89, want: inf},
		{op: &simd.Log1p, x: negativeZero, want: negativeZero}, {op: &simd.Log1p, x: -1, want: -inf}, {op: &simd.Log1p, x: inf, want: inf},
		{op: &simd.Tan, x: negativeZero, want: negativeZero}, {op: &simd.Tan, x: inf, want: nan}, {op: &simd.Atan, x: -inf, want: -math.Pi / 2},
		{op: &simd.Asin, x: 1, want: math.Pi / 2}, {op: &simd.Acos, x: 1, want: 0}, {op: &simd.Acos, x: -1, want: math.Pi}, {op: &simd.Acos, x: 2, want: nan},
		{&simd.Atan2, negativeZero, negativeZero, -math.Pi}, {&simd.Atan2, -1e-40, -1e30, -math.Pi}, {&simd.Atan2, inf, inf, math.Pi / 4},
		{&simd.FloorDiv, 1, 0.1, 9}, {&simd.FloorDiv, -1, inf, -1}, {&simd.FloorDiv, inf, 2, nan}, {&simd.FloorDiv, -inf, 0, -inf}, {&simd.FloorDiv, 0, -2, negativeZero},
		{&simd.Remainder, -1, inf, inf}, {&simd.Remainder, 6, -3, negativeZero}, {&simd.Remainder, -7, 3, 2}, {&simd.Remainder, 5, 0, nan},
		{&simd.Mod, -6, 3, negativeZero}, {&simd.Mod, 5, inf, 5}, {&simd.Mod, 5, 0, nan}, {&simd.Mod, 0x1p127, 0x3p-149, 0x1p-149},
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

// A vector with an element in the far tail takes other code, which must not change its neighbours' results.
func TestGELUIgnoresNeighbours(t *testing.T) {
	t.Run("float32", func(t *testing.T) { testGELUNeighbours[float32](t, tensor.F32) })
	t.Run("float64", func(t *testing.T) { testGELUNeighbours[float64](t, tensor.F64) })
}

func testGELUNeighbours[T float32 | float64](t *testing.T, dt tensor.DType) {
	const n = 1 << 14
	for _, tier := range usable {
		alone, beside := make([]T, n), make([]T, n)
		for i := range alone {
			if alone[i] = 80*T(i)/n - 40; i%2 == 0 {
				beside[i] = alone[i]
			} else {
				beside[i] = -50
			}
		}
		for _, x := range [][]T{alone, beside} {
			simd.GELU[dt].Routine(tier)(unsafe.Pointer(&x[0]), unsafe.Pointer(&x[0]), nil, nil, n, false)
		}
		for i := 0; i < n; i += 2 {
			if math.Float64bits(float64(alone[i])) != math.Float64bits(float64(beside[i])) {
				t.Fatalf("%v: element %d is %v alone and %v beside the tail", tier, i, alone[i], beside[i])
			}
		}
	}
}

// Of the float32s from 1 up, these two lie nearest to a zero of Sin and of Cos. A sampled sweep misses them.
func TestHardestArgumentReductions(t *testing.T) {
	for _, c := range []struct {
		op    *simd.Op
		exact func(float64) float64
		x     float32
	}{{&simd.Sin, numeric.Sin, 1.5458358e+29}, {&simd.Cos, numeric.Cos, 7.729179e+28}} {
		for _, tier := range usable {
			var got float32
			c.op[tensor.F32].Routine(tier)(unsafe.Pointer(&got), unsafe.Pointer(&c.x), nil, nil, 1, false)
			if want := c.exact(float64(c.x)); ulps(got, want) > 2 {
				t.Errorf("%v: %v gives %v, want %v", tier, c.x, got, want)
			}
		}
	}
}
