package ops_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// generated returns a host tensor whose i'th element is value(i).
func generated(dt tensor.DType, value func(i int) float64, shape ...int) *tensor.Tensor {
	values := make([]float64, check.Must(tensor.Spec(device.Host(), dt, shape...)).Len())
	for i := range values {
		values[i] = value(i)
	}
	return check.Must(ops.Cast(check.Must(tensor.FromSlice(values, shape...)), dt))
}

func always(value float64) func(int) float64 { return func(int) float64 { return value } }

func bytesOf(x *tensor.Tensor) []byte { return check.Must(check.Must(x.To(device.Host())).Bytes()) }

// scatterShapes reach each method of each engine. The input is [outer, dim, inner], and indices are below spread.
var scatterShapes = []struct{ outer, dim, inner, count, spread int }{
	{2, 40, 24, 7, 5},          // a few rows
	{1, 600, 1, 140_000, 600},  // a histogram
	{2, 5, 3, 3000, 4},         // of several columns
	{1, 70_000, 1, 3000, 9000}, // scalars that seldom meet
	{2, 70_000, 1, 3000, 3},    // and that often do
	{1, 300, 72, 2500, 300},    // an embedding's gradient
	{1, 70, 131, 1300, 70},     // runs that are about as long as a work-item's share
	{1, 3, 530, 1100, 1},       // all in one row
	{3, 20, 9, 700, 2},
}

func TestScatterByEachMethod(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	small := func(int) float64 { return float64(r.IntN(7) - 3) } // so that sums are exact in any order
	for _, s := range scatterShapes {
		indices := generated(tensor.I64, func(i int) float64 { return float64(r.IntN(s.spread) - s.dim*(i/1000%2)) }, s.count)
		for dt, combines := range map[tensor.DType][]string{tensor.F32: {"none", "add", "min"}, tensor.BF16: {"add"}, tensor.I32: {"add", "max"}} {
			x, updates := generated(dt, small, s.outer, s.dim, s.inner), generated(dt, small, s.outer, s.count, s.inner)
			for _, how := range combines {
				want := bytesOf(check.Must(ops.Scatter(x, indices, updates, 1, ops.Combine(how), ops.Kernel("reference"))))
				t.Run(fmt.Sprint(s, dt, how), func(t *testing.T) {
					eachTuned(t, func(t *testing.T, g target) {
						got := check.Must(ops.Scatter(g.put(x), g.put(indices), g.put(updates), 1, ops.Combine(how), g.force, ops.Strict()))
						check.Equal(t, "the reference's bytes", bytes.Equal(bytesOf(got), want), true)
					})
				})
			}
		}
	}
}

// eachTuned is eachTarget for the targets with tuned kernels for every op.
func eachTuned(t *testing.T, test func(*testing.T, target)) {
	t.Helper()
	eachTarget(t, func(t *testing.T, g target) {
		if g.isGPU() || g.device == device.Host() && g.name != "reference" {
			test(t, g)
		}
	})
}

func TestScatterSumsHaveAFixedOrder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	r := rand.New(rand.NewPCG(3, 4))
	for _, s := range scatterShapes {
		x := generated(tensor.F32, always(0.3), s.outer, s.dim, s.inner)
		indices := generated(tensor.I32, func(int) float64 { return float64(r.IntN(s.spread)) }, s.count)
		updates := generated(tensor.F32, func(int) float64 { return r.NormFloat64() }, s.outer, s.count, s.inner)
		eachTuned(t, func(t *testing.T, g target) {
			sum := func(threads int) []byte {
				runtime.GOMAXPROCS(threads)
				return bytesOf(check.Must(ops.Scatter(g.put(x), g.put(indices), g.put(updates), 1, ops.Combine("add"), g.force)))
			}
			if one := sum(1); !bytes.Equal(one, sum(3)) || !bytes.Equal(one, sum(16)) {
				t.Errorf("%v: the sums differ from run to run", s)
			}
		})
	}
}

func TestScatterRaces(t *testing.T) {
	const many, wide = 100_000, 200_000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	ones, same := generated(tensor.F32, always(1), many), generated(tensor.I64, always(1), many)
	rows := generated(tensor.F32, func(i int) float64 { return float64(1 + i/wide) }, 3, wide)
	eachTarget(t, func(t *testing.T, g target) {
		sum := check.Must(ops.Scatter(g.put(tensor.Vector([]float32{7, 0})), g.put(same), g.put(ones), 0, ops.Combine("add"), g.force))
		check.Values[float32](t, sum, 7, many)
		last := check.Must(ops.Scatter(g.put(generated(tensor.F32, always(0), 1, wide)), g.put(tensor.Vector([]int32{0, -1, 0})), g.put(rows), 0, g.force))
		check.Values(t, last, slices.Repeat([]float32{3}, wide)...)
	})
}

// Added one after another to 2²⁴, these ones would all be lost.
func TestScatterKeepsSmallTerms(t *testing.T) {
	const count = 4096
	eachTarget(t, func(t *testing.T, g target) {
		for _, shape := range [][2]int{{1, 1}, {20_000, 1}, {2, 32}} {
			x, updates := generated(tensor.F32, always(1<<24), shape[:]...), generated(tensor.F32, always(1), count, shape[1])
			sum := check.Must(ops.Scatter(g.put(x), g.put(generated(tensor.I32, always(0), count)), g.put(updates), 0, ops.Combine("add"), g.force))
			check.Values(t, check.Must(sum.Select(0, 0)), slices.Repeat([]float32{1<<24 + count}, shape[1])...)
		}
	})
}

func TestScatterErrors(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		for _, s := range scatterShapes {
			x, updates := g.put(generated(tensor.F32, always(0), s.dim, s.inner)), g.put(generated(tensor.F32, always(0), s.count, s.inner))
			indices := make([]int64, s.count)
			indices[s.count-2] = math.MaxInt32
			want := fmt.Sprintf("indices holds 2147483647, want an index in [%d, %d)", -s.dim, s.dim)
			for _, how := range []string{"none", "add"} {
				check.Fails(t, check.ErrOf(ops.Scatter(x, g.put(tensor.Vector(indices)), updates, 0, ops.Combine(how), g.force)), tensor.ErrArgument, want)
			}
		}
	})
	x, flags, index := check.Iota[float32](3), tensor.Vector([]bool{true}), tensor.Vector([]int32{0})
	check.Fails(t, check.ErrOf(ops.Scatter(x, index, x, 0)), tensor.ErrArgument, "updates has shape [3], want [1]")
	check.Fails(t, check.ErrOf(ops.Scatter(flags, index, flags, 0, ops.Combine("max"))), tensor.ErrArgument, "integer or float")
	check.Fails(t, check.ErrOf(ops.Scatter(x, index, x, 0, ops.Combine("mean"))), tensor.ErrArgument, `"mean"`)
}

func TestScatterInPlaceTakesNoMemoryForTheInput(t *testing.T) {
	x := check.Must(tensor.Zeros(tensor.F16, 1<<24))
	indices, updates := generated(tensor.I64, func(i int) float64 { return float64(i % 3 << 22) }, 3000), generated(tensor.F16, always(1), 3000)
	stop := check.AllocatesUnder(t, 1<<20)
	check.Must(ops.Scatter(x, indices, updates, 0, ops.Combine("add"), ops.Into(x)))
	stop()
	check.Values(t, check.Must(x.Narrow(0, 1<<23, 2)), tensor.NewFloat16(1000), 0)
}

func TestSliceUpdateAtGivesOneErrorEverywhere(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		x := g.put(check.Iota[float32](3, 4))
		for _, rows := range []int{0, 2} {
			update := g.put(check.Iota[float32](rows, 2))
			for _, begin := range [][]int{{0, 3}, {-1, 0}, {math.MaxInt32, 0}} {
				want := check.ErrOf(ops.SliceUpdate(x, update, begin))
				at := g.put(tensor.Vector([]int64{int64(begin[0]), int64(begin[1])}))
				check.Fails(t, check.ErrOf(ops.SliceUpdateAt(x, update, at, ops.Into(x), g.force)), tensor.ErrArgument, want.Error())
			}
		}
		check.Values[float32](t, x, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
		if g.isGPU() {
			check.Must(ops.SliceUpdateAt(x, g.put(check.Iota[float32](1, 2)), g.put(tensor.Vector([]int32{2, 1})), ops.Into(x), ops.Strict()))
			check.Values[float32](t, x, 0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 1, 11)
		}
	})
}

func TestAKernelGetsAnUnreadBeginOnlyIfItAsks(t *testing.T) {
	eachDevice(t, func(t *testing.T, g target) {
		registry, seen := dispatch.NewRegistry(), []int{}
		dispatch.RegisterIn(registry, opdef.SliceUpdate, dispatch.Kernel[opdef.SliceUpdateParams]{
			Name: "outside", Platform: g.name, Priority: 1000, HostMemory: []string{"begin"}, ChecksData: true,
			Run: func(_ *dispatch.Call, p *opdef.SliceUpdateParams) error {
				seen = append(seen, p.Begin[0])
				return nil
			},
		})
		x, update, begin := g.put(check.Iota[float32](4)), g.put(tensor.Vector([]float32{9})), tensor.Vector([]int64{2})
		check.Must(ops.SliceUpdate(x, update, []int{1}, dispatch.Using(registry)))
		check.Must(ops.SliceUpdateAt(x, update, begin, dispatch.Using(registry)))
		check.Values[float32](t, check.Must(ops.SliceUpdateAt(x, update, g.put(begin), dispatch.Using(registry))), 0, 1, 9, 3)
		check.Equal(t, "the begins that it saw", fmt.Sprint(seen), "[1 2]")
		named := check.ErrOf(ops.SliceUpdateAt(x, update, g.put(begin), dispatch.Using(registry), ops.Kernel("outside")))
		check.Fails(t, named, dispatch.ErrNoKernel, opdef.UnreadBegin)
	})
}
