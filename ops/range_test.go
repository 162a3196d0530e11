package ops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// These are the hazards of totals that leave the range of their dtype, and of the order of running sums.

func TestIntegerSumsDoNotWrap(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		x := g.put(tensor.Vector([]uint8{200, 100}))
		check.Values[uint64](t, check.Must(ops.Sum(x, g.force)), 300)
		check.Values[uint64](t, check.Must(ops.Prod(x, g.force)), 20000)
		check.Values[uint64](t, check.Must(ops.CumSum(x, 0, g.force)), 200, 300)
		white := g.floats(tensor.U8, slices.Repeat([]float64{255}, 224*224), 224, 224)
		check.Values[uint64](t, check.Must(ops.Sum(white, g.force)), 12_794_880)
		check.Values(t, check.Must(ops.Sum(white, ops.Axes(0), g.force)), slices.Repeat([]uint64{57_120}, 224)...)
		lowest := g.put(tensor.Vector(slices.Repeat([]int32{math.MinInt32}, 1000)))
		check.Values[int64](t, check.Must(ops.Sum(lowest, g.force)), 1000*math.MinInt32)
		check.Values[int64](t, check.Must(ops.CumSum(g.put(tensor.Vector([]bool{true, false, true})), 0, g.force)), 1, 1, 2)
	})
}

// A format is a float dtype whose range is that of its accumulator.
type format struct {
	dtype            tensor.DType
	largest, epsilon float64
	top              int // the exponent of largest
}

// eachFormat runs a test for each such dtype, with a short, a medium and a long length.
func eachFormat(t *testing.T, test func(t *testing.T, g target, f format, n int)) {
	t.Helper()
	eachTarget(t, func(t *testing.T, g target) {
		for _, f := range []format{
			{tensor.BF16, 0x1.fep127, 0x1p-7, 127}, {tensor.F32, math.MaxFloat32, 1e-5, 127}, {tensor.F64, math.MaxFloat64, 1e-13, 1023},
		} {
			for _, n := range []int{4, 132, 20_004} {
				t.Run(fmt.Sprint(f.dtype, "/", n), func(t *testing.T) { test(t, g, f, n) })
			}
		}
	})
}

// stretch repeats each value so that there are n in all.
func stretch(n int, values ...float64) (row []float64) {
	for _, v := range values {
		row = append(row, slices.Repeat([]float64{v}, n/len(values))...)
	}
	return row
}

// bothLayouts returns a matrix of some rows as it is, and as a view of its transpose.
func (g target) bothLayouts(dt tensor.DType, rows ...[]float64) []*tensor.Tensor {
	x := g.floats(dt, slices.Concat(rows...), len(rows), len(rows[0]))
	return []*tensor.Tensor{x, check.Must(check.Must(ops.Transpose(x)).Permute(1, 0))}
}

func TestMeansAndSumsOfHugeValues(t *testing.T) {
	eachFormat(t, func(t *testing.T, g target, f format, n int) {
		big, inf := math.Ldexp(1, f.top), math.Inf(1)
		rows := [][]float64{stretch(n, f.largest), stretch(n, 3), stretch(n, big, big, -big, -big), stretch(n, -big, 0), stretch(n, inf, 1)}
		means := []float64{f.largest, 3, 0, -big / 2, inf}
		for _, x := range g.bothLayouts(f.dtype, slices.Repeat(rows, 2)...) {
			wantNear(t, "Mean", check.Must(ops.Mean(x, ops.Axes(1), g.force)), f.epsilon, slices.Repeat(means, 2)...)
			wantNear(t, "Sum", check.Must(ops.Sum(x, ops.Axes(1), g.force)), f.epsilon, slices.Repeat([]float64{inf, 3 * float64(n), 0, -inf, inf}, 2)...)
		}
		images := g.floats(f.dtype, slices.Concat(rows...), 1, len(rows), 2, n/2)
		wantNear(t, "global AvgPool2D", check.Must(ops.AvgPool2D(images, []int{2, n / 2}, g.force)), f.epsilon, means...)
		wantNear(t, "AvgPool2D", check.Must(ops.AvgPool2D(images, []int{1, 2}, ops.Strides(1, 2), g.force)), f.epsilon,
			slices.Concat(stretch(n/2, f.largest), stretch(n/2, 3), stretch(n/2, big, -big), stretch(n/2, -big, 0), stretch(n/2, inf, 1))...)
	})
}

func TestProductsThatLeaveTheRangeAndReturn(t *testing.T) {
	eachFormat(t, func(t *testing.T, g target, f format, n int) {
		big, small := math.Ldexp(1, f.top-1), math.Ldexp(1, 1-f.top)
		rows := [][]float64{stretch(n, big, small), stretch(n, small, big), stretch(n, big, big, 0, big), stretch(n, big), stretch(n, small)}
		want := []float64{1, 1, 0, math.Inf(1), 0}
		// Two of these factors have a subnormal product that loses bits. Wherever they meet, that must not show.
		root := math.Ldexp(1, -f.top/2-map[int]int{127: 10, 1023: 25}[f.top])
		for _, apart := range []int{1, 2, 8, 16, 64} {
			row := stretch(n, 1)
			if apart+1 < n-1 {
				row[0], row[apart], row[n-2], row[n-1] = 1.375*root, -1.375*root, 1/root, 1/root
				rows, want = append(rows, row), append(want, -1.375*1.375)
			}
		}
		for _, x := range g.bothLayouts(f.dtype, rows...) {
			wantNear(t, "Prod", check.Must(ops.Prod(x, ops.Axes(1), g.force)), 0, want...)
		}
	})
	eachTarget(t, func(t *testing.T, g target) {
		check.Values[float32](t, check.Must(ops.Prod(g.put(check.Iota[float32](64)), g.force)), 0)
	})
}

func TestNormsOfHugeAndTinyValues(t *testing.T) {
	eachFormat(t, func(t *testing.T, g target, f format, n int) {
		ones, twos := g.floats(f.dtype, stretch(n, 1), n), g.floats(f.dtype, stretch(n, 2), n)
		for epsilon, exponents := range map[float64][]int{1e-5: {f.top - 2, 30, f.top/2 + 1}, 0: {3 - f.top, 0, -f.top/2 - 8}} {
			var rows [][]float64
			for _, e := range slices.Repeat(exponents, 3) {
				unit := math.Ldexp(1, e)
				rows = append(rows, stretch(n, 7*unit, -unit, 7*unit, -unit))
			}
			for _, x := range g.bothLayouts(f.dtype, rows...) {
				wantNear(t, fmt.Sprint("RMSNorm with ", epsilon), check.Must(ops.RMSNorm(x, ones, epsilon, g.force)), f.epsilon,
					slices.Repeat(stretch(n, 1.4, -0.2, 1.4, -0.2), len(rows))...)
				wantNear(t, fmt.Sprint("LayerNorm in place with ", epsilon), check.Must(ops.LayerNorm(x, ones, twos, epsilon, ops.Into(x), g.force)),
					f.epsilon, slices.Repeat(stretch(n, 3, 1, 3, 1), len(rows))...)
			}
		}
		constant := g.floats(f.dtype, stretch(n, f.largest), n)
		wantNear(t, "LayerNorm of a constant", check.Must(ops.LayerNorm(constant, ones, ones, 1e-5, g.force)), f.epsilon, stretch(n, 1)...)
	})
}

func TestAttentionOverHugeValues(t *testing.T) {
	eachFormat(t, func(t *testing.T, g target, f format, keys int) {
		const depth = 8
		big := math.Ldexp(1, f.top)
		k := g.floats(f.dtype, stretch(keys*depth, 0), 1, 1, keys, depth)
		value := []float64{f.largest, -big, 3, 0, big, 1, 2, big / 4}
		v := g.floats(f.dtype, slices.Repeat(value, keys), 1, 1, keys, depth)
		for _, queries := range []int{1, min(keys, 20)} {
			q := g.floats(f.dtype, stretch(queries*depth, 1), 1, 1, queries, depth)
			wantNear(t, "Attention", check.Must(ops.Attention(q, k, v, nil, g.force)), f.epsilon, slices.Repeat(value, queries)...)
			wantNear(t, "causal Attention", check.Must(ops.Attention(q, k, v, nil, ops.Causal(), g.force)), f.epsilon, slices.Repeat(value, queries)...)
		}
		q := g.floats(f.dtype, stretch(depth, big), 1, 1, 1, depth)
		wantNear(t, "Attention with a large scale", check.Must(ops.Attention(q, k, v, nil, ops.Scale(4), g.force)), f.epsilon, value...)
	})
}

func TestCumSumMovesOnlyWithItsTerms(t *testing.T) {
	const lines, length = 9, 32_000
	random := rand.New(rand.NewPCG(1, 1))
	rows := [][]float64{append(stretch(9, 0.1), stretch(length-9, 0)...)}
	for len(rows) < lines {
		row := make([]float64, length)
		for i := range row {
			row[i] = float64(random.IntN(2)*(len(rows)%2*2-1)) * math.Exp(-20*random.Float64())
		}
		rows = append(rows, row)
	}
	eachTarget(t, func(t *testing.T, g target) {
		for _, dt := range tensor.FloatTypes.List() {
			for _, x := range append(g.bothLayouts(dt, rows...), g.floats(dt, rows[1], 1, length)) {
				terms, sums := floatsOf(x), floatsOf(check.Must(ops.CumSum(x, 1, g.force)))
				for i, term := range terms {
					if i%length > 0 && sums[i] != sums[i-1] && !((sums[i]-sums[i-1])*term > 0) {
						t.Fatalf("%v: adding %v at %d takes line %d from %v to %v", dt, term, i%length, i/length, sums[i-1], sums[i])
					}
				}
			}
		}
	})
}
