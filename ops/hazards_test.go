package ops_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// These are the ways in which tensor libraries are known to fail their users, each with the right value.

func TestIndexArithmetic(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		x := g.put(check.Iota[int32](5))
		for _, c := range []struct {
			begin, end, stride int
			want               []int32
		}{
			{0, 5, 2, []int32{0, 2, 4}},
			{math.MinInt, math.MaxInt, math.MaxInt, []int32{0}},
			{math.MaxInt, math.MinInt, math.MinInt, []int32{4}},
			{-2, -99, -3, []int32{3, 0}},
			{3, 3, 1, nil},
		} {
			check.Values(t, check.Must(ops.StridedSlice(x, []int{c.begin}, []int{c.end}, []int{c.stride}, g.force)), c.want...)
		}
		huge := check.Must(g.put(tensor.Scalar[int8](0)).BroadcastTo(math.MaxInt/2 + 1))
		for _, err := range []error{
			check.ErrOf(ops.Tile(x, []int{math.MaxInt / 2})),
			check.ErrOf(ops.Pad(x, []int{math.MaxInt}, []int{math.MaxInt})),
			check.ErrOf(ops.Fill(tensor.Scalar(1.0), []int{math.MaxInt / 4, 4})),
			check.ErrOf(ops.Concat([]*tensor.Tensor{huge, huge}, 0)),
			check.ErrOf(ops.Add(huge, check.Must(huge.Reshape(-1, 1)))),
		} {
			check.Fails(t, err, tensor.ErrArgument, "overflows")
		}
		check.Fails(t, check.ErrOf(ops.Split(x, 0, []int{math.MaxInt, math.MaxInt, 7})), tensor.ErrArgument, "sum to 5")
	})
}

func TestEmptyAndRankZero(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		empty := g.put(check.Iota[float32](0, 3))
		check.Shape(t, check.Must(ops.Add(empty, g.put(check.Iota[float32](1, 3)), g.force)), 0, 3)
		nans := check.Must(ops.Fill(tensor.ScalarOf(tensor.F32, math.NaN()), []int{3}, ops.On(g.device.Stream())))
		check.Values[float32](t, check.Must(ops.Sum(empty, ops.Axes(0), ops.Into(nans), g.force)), 0, 0, 0)
		check.Values[float32](t, check.Must(ops.Prod(empty, g.force)), 1)
		check.Values(t, check.Must(ops.IsNaN(check.Must(ops.Mean(empty, g.force)))), true)
		check.Values[float32](t, check.Must(ops.Pad(empty, []int{1, 0}, []int{0, 0}, ops.Value(2), g.force)), 2, 2, 2)
		check.Values[float32](t, check.Must(ops.Max(g.put(tensor.Scalar[float32](4)), g.force)), 4)
		check.Fails(t, check.ErrOf(ops.Gather(empty, g.put(tensor.Vector([]int32{3})), 1)), tensor.ErrArgument, "holds 3")
	})
}

func TestADestinationMayOverlapAnInput(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		a := g.put(check.Iota[float32](2, 2))
		check.Values[float32](t, check.Must(ops.Add(a, check.Must(a.Permute(1, 0)), ops.Into(a), g.force)), 0, 3, 3, 6)
		check.Values[float32](t, check.Must(ops.Mul(a, a, ops.Into(a), g.force)), 0, 9, 9, 36)
		check.Values[float32](t, check.Must(ops.Sub(a, check.Must(a.Select(0, 0)), ops.Into(a), g.force)), 0, 0, 9, 27)
		check.Must(ops.Sum(a, ops.Axes(1), ops.Into(check.Must(a.Select(0, 1))), g.force))
		check.Values[float32](t, a, 0, 0, 0, 36)

		x := g.put(check.Iota[int32](6))
		check.Values[int32](t, check.Must(ops.SliceUpdate(x, check.Must(x.Narrow(0, 0, 4)), []int{1}, ops.Into(x), g.force)), 0, 0, 1, 2, 3, 5)
		check.Values[int32](t, check.Must(ops.Gather(check.Must(x.Flip()), x, 0, ops.Into(x), g.force)), 5, 5, 3, 2, 1, 0)

		// Two columns of a matrix interleave without overlapping.
		m := g.put(check.Iota[int32](2, 2))
		left, right := check.Must(m.Narrow(1, 0, 1)), check.Must(m.Narrow(1, 1, 1))
		check.Must(ops.Split(m, 1, []int{1, 1}, ops.Into(right, left), g.force))
		check.Values[int32](t, m, 1, 0, 3, 2)
		check.Fails(t, check.ErrOf(ops.Split(m, 1, []int{1, 1}, ops.Into(left, left))), tensor.ErrArgument, "overlap")
	})
}

func TestOnlyTheDestinationsViewIsWritten(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		m, x := g.put(check.Iota[int32](3, 3)), g.put(check.Iota[int32](6))
		column, repeated := check.Must(m.Select(1, 1)), check.Must(check.Must(x.Select(0, 5)).BroadcastTo(3))
		check.Must(ops.Mul(check.Must(check.Must(x.Flip()).Step(0, 2)), repeated, ops.Into(column), g.force))
		check.Values[int32](t, m, 0, 25, 2, 3, 15, 5, 6, 5, 8)

		check.Fails(t, check.ErrOf(ops.Neg(column, ops.Into(repeated), g.force)), tensor.ErrArgument, "broadcast view")
		check.Values[int32](t, x, 0, 1, 2, 3, 4, 5)
	})
}

func TestTwoTensorsOverOneGoSlice(t *testing.T) {
	eachHostTarget(t, func(t *testing.T, g target) {
		const n = 1000
		data, want := make([]int32, n+1), make([]int32, n+1)
		for i := range int32(n) {
			data[i], want[i+1] = i, -i
		}
		check.Must(ops.Neg(tensor.Vector(data[:n]), ops.Into(tensor.Vector(data[1:])), g.force))
		check.Values(t, tensor.Vector(data), want...)
	})
}

func TestAnUpdateInPlaceCostsOnlyTheUpdate(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		var s tensor.Scope
		cache := g.put(check.Iota[float32](2, 3))
		opts := []ops.Option{ops.Into(cache), g.force}
		if g.name != "reference" && g.name != "bare" {
			opts = append(opts, ops.Strict())
		}
		s.Track(ops.SliceUpdate(cache, g.put(check.Iota[float32](2, 1)), []int{0, 2}, opts...))
		s.Close()
		check.OK(t, s.Err())
		check.Values[float32](t, cache, 0, 1, 0, 3, 4, 1)
	})
}

func TestNothingLeavesAGPUUnasked(t *testing.T) {
	eachDevice(t, func(t *testing.T, g target) {
		z := g.put(tensor.Vector([]complex64{1 + 2i}))
		check.Fails(t, check.ErrOf(ops.Add(z, z, ops.Strict())), dispatch.ErrStrict, "Add", "complex64", g.device.Name())
		check.Values[complex64](t, check.Must(ops.Add(z, z)), 2+4i)
		x := g.put(check.Iota[int32](3))
		check.Fails(t, check.ErrOf(ops.Softmax(x, 0)), tensor.ErrArgument, "input is int32", "float32")
		if g.isGPU() {
			before := dispatch.Counts()
			y := check.Must(ops.Mul(check.Must(ops.Add(x, x)), tensor.Scalar[int32](5)))
			check.Equal(t, "the counts", dispatch.Counts(), before)
			check.Equal(t, "the device", y.Device(), g.device)
			check.Values[int32](t, y, 0, 10, 20)
		}
	})
}

func TestPadBeyondTheAxisAndExactValues(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		x := g.put(check.Iota[int64](3))
		check.Values[int64](t, check.Must(ops.Pad(x, []int{7}, []int{9}, ops.Mode("reflect"), g.force)),
			1, 2, 1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1, 2, 1)
		check.Values[int64](t, check.Must(ops.Pad(x, []int{1}, []int{0}, ops.Value[int64](math.MaxInt64-1), g.force)), math.MaxInt64-1, 0, 1, 2)
		check.Values[uint8](t, check.Must(ops.Pad(g.put(check.Iota[uint8](1)), []int{1}, []int{0}, ops.Value(1e9), g.force)), 255, 0)
		check.Fails(t, check.ErrOf(ops.Pad(x, []int{1}, []int{1}, ops.Value(1i))), tensor.ErrArgument, "want a real number")
		check.Fails(t, check.ErrOf(ops.Pad(x, []int{1}, []int{1}, ops.KeepDims())), tensor.ErrArgument, "keepdims", "mode, value")
	})
}

func TestTileOfRankEight(t *testing.T) {
	twos := []int{2, 2, 1, 2, 2, 1, 2, 2}
	x := check.Iota[int8](twos...)
	want := check.Must(tensor.Values[int8](check.Must(ops.Tile(x, twos, ops.Kernel("reference")))))
	eachTarget(t, func(t *testing.T, g target) { check.Values(t, check.Must(ops.Tile(g.put(x), twos, g.force)), want...) })
}

func TestMatMulOverNothingInPlaceAndInManyBatches(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		nans := check.Must(ops.Fill(tensor.ScalarOf(tensor.F32, math.NaN()), []int{2, 2}, ops.On(g.device.Stream())))
		check.Must(ops.MatMul(g.put(check.Iota[float32](2, 0)), g.put(check.Iota[float32](0, 2)), ops.Into(nans), g.products(tensor.F32)))
		check.Values[float32](t, nans, 0, 0, 0, 0)

		a := g.put(check.Iota[float32](2, 2))
		check.Must(ops.MatMul(a, a, ops.Into(a), g.products(tensor.F32)))
		check.Values[float32](t, a, 2, 3, 6, 11)

		const batches = 1<<16 + 1 // past the second and third axes of a CUDA grid
		want := make([]float32, batches)
		for i := range want {
			want[i] = float32(2 * i)
		}
		twos := check.Must(ops.Fill(tensor.ScalarOf(tensor.F32, 2), []int{batches, 1, 1}, ops.On(g.device.Stream())))
		check.Values(t, check.Must(ops.MatMul(g.put(check.Iota[float32](batches, 1, 1)), twos, g.products(tensor.F32))), want...)
	})
}
