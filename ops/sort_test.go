package ops_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestSortPutsEveryNaNLast(t *testing.T) {
	x := tensor.Vector([]uint32{0x7fc00000, 0x7f800000, 0x40000000, 0xffc00000, 0xff800000}) // NaN, Inf, 2, -NaN, -Inf
	eachTarget(t, func(t *testing.T, g target) {
		floats := g.put(check.Must(x.Bitcast(tensor.F32)))
		values, indices, err := ops.Sort(floats, 0, g.force)
		check.OK(t, err)
		check.Values[int64](t, indices, 4, 2, 1, 0, 3)
		check.Values[uint32](t, check.Must(values.Bitcast(tensor.U32)), 0xff800000, 0x40000000, 0x7f800000, 0x7fc00000, 0xffc00000)
		_, indices, err = ops.Sort(floats, 0, ops.Descending(), g.force)
		check.OK(t, err)
		check.Values[int64](t, indices, 0, 3, 1, 2, 4)
	})
}

// The lengths and the kinds of data reach each of the kernels' methods.
func TestSortIsStableOnEveryKindOfData(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	random := rand.New(rand.NewPCG(1, 2))
	kinds := map[string]func(i int) float64{
		"random":    func(int) float64 { return random.NormFloat64() },
		"sorted":    func(i int) float64 { return float64(i / 3) },
		"reversed":  func(i int) float64 { return float64(-i / 3) },
		"constant":  always(2),
		"close":     func(int) float64 { return 1 + random.Float64()/2 }, // a few neighbours agree in their high bits
		"clustered": func(i int) float64 { return math.Copysign(1+random.Float64()*0x1p-12, float64(i%97-1)) },
	}
	for name, value := range kinds {
		for _, dt := range []tensor.DType{tensor.F32, tensor.F64} {
			for _, shape := range [][]int{{70, 13}, {40, 64}, {9, 300}, {3, 1000}, {2, 3001}, {1, 70_001}} {
				x := generated(dt, value, shape...)
				data, want := check.Must(tensor.Values[float64](check.Must(ops.Cast(x, tensor.F64)))), []int64(nil)
				for row := range slices.Chunk(data, shape[1]) {
					order := check.Must(tensor.Values[int64](check.Iota[int64](shape[1])))
					slices.SortStableFunc(order, func(i, j int64) int { return cmp.Compare(row[i], row[j]) })
					want = append(want, order...)
				}
				t.Run(fmt.Sprint(name, " ", dt, shape), func(t *testing.T) {
					eachTunedTarget(t, func(t *testing.T, g target) {
						values, indices, err := ops.Sort(g.put(x), 1, g.force)
						check.OK(t, err)
						check.Equal(t, "the indices are right", slices.Equal(check.Must(tensor.Values[int64](indices)), want), true)
						picked := check.Must(ops.TakeAlong(x, check.Must(tensor.FromSlice(want, shape...)), 1))
						check.Equal(t, "the values are right", slices.Equal(bytesOf(values), bytesOf(picked)), true)
					})
				})
			}
		}
	}
}
