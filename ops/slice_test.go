package ops_test

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestSlice(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		x := g.put(check.Iota[float32](4, 6))
		y := check.Must(ops.Slice(x, []int{1, 2}, []int{2, -1}, g.force))
		check.Shape(t, y, 2, 4)
		check.Values[float32](t, y, 8, 9, 10, 11, 14, 15, 16, 17)
		check.Values[float32](t, check.Must(ops.SliceAt(x, g.put(tensor.Vector([]int32{3, 4})), []int{1, 2}, g.force)), 22, 23)
		check.Shape(t, check.Must(ops.Slice(x, []int{4, 0}, []int{-1, 6}, g.force)), 0, 6)
		check.Values[int8](t, check.Must(ops.Slice(g.put(tensor.Scalar[int8](5)), nil, nil, g.force)), 5)

		// Even a slice of everything is a copy.
		whole := check.Must(ops.Slice(x, []int{0, 0}, []int{-1, -1}, g.force))
		check.Must(ops.Fill(tensor.Scalar[float32](9), []int{4, 6}, ops.Into(whole)))
		check.Values[float32](t, check.Must(ops.Slice(x, []int{0, 0}, []int{1, 2})), 0, 1)
	})
}

func TestSliceErrorsNameTheAxisAndTheBounds(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		x := g.put(check.Iota[float32](4, 6))
		for phrase, window := range map[string][2][]int{
			"begin[1] is -1, want it in [0, 6] for axis 1":     {{0, -1}, {1, 1}},
			"begin[0] is 5, want it in [0, 4] for axis 0":      {{5, 0}, {0, 1}},
			"begin[1] is 7, want it in [0, 6] for axis 1":      {{0, 7}, {1, -1}},
			"ends past 6, want a size in [0, 2] for axis 1":    {{0, 4}, {1, 3}},
			"is -2, want -1 or a size in [0, 4] for axis 0":    {{0, 0}, {-2, 1}},
			"want -1 or a size in [0, 6] for axis 1":           {{0, 1}, {1, math.MaxInt}},
			"want it in [0, 4] for axis 0 of shape [4 6]":      {{math.MaxInt32, 0}, {1, 1}},
			"begin has shape [1], want [2]: one index for":     {{0}, {1, 1}},
			"size has shape [9], want [2]: one index for each": {{0, 0}, make([]int, 9)},
		} {
			want := check.ErrOf(ops.Slice(x, window[0], window[1], g.force))
			check.Fails(t, want, tensor.ErrArgument, "Slice: ", phrase)
			begin := make([]int32, len(window[0]))
			for i, b := range window[0] {
				begin[i] = int32(b)
			}
			if len(window[1]) <= tensor.MaxRank {
				check.Fails(t, check.ErrOf(ops.SliceAt(x, g.put(tensor.Vector(begin)), window[1], g.force)), tensor.ErrArgument, want.Error())
			}
		}
	})
}

func TestEachDeviceSliceKernelWinsWhenItShould(t *testing.T) {
	eachDevice(t, func(t *testing.T, g target) {
		if g.name == fake.Bare {
			t.Skip("it has no kernels")
		}
		floats, ints, begin := check.Iota[float32](4, 6), check.Iota[int32](4, 6), tensor.Vector([]int64{1, 2})
		for name, c := range map[string]struct {
			x, begin *tensor.Tensor
			size     int64
			kernel   string
			want     dispatch.Counters
		}{
			"data on the device":  {g.put(floats), begin, 4, "slice", dispatch.Counters{}},
			"int32 on the device": {g.put(ints), begin, 4, "slice", dispatch.Counters{}},
			"floats on the host":  {floats, begin, 4, "slice", dispatch.Counters{Uploads: 1, UploadedBytes: 96}},
			"int32 on the host":   {ints, begin, 4, "slice-on-host", dispatch.Counters{Uploads: 1, UploadedBytes: 16}},
			"begin on the device": {g.put(floats), g.put(begin), 4, "slice-device-offset", dispatch.Counters{}},
			"and a size of -1":    {g.put(floats), g.put(begin), -1, "slice", dispatch.Counters{Downloads: 1, DownloadedBytes: 16}},
		} {
			registry := dispatch.NewRegistry()
			inputs := []*tensor.Tensor{c.x, c.begin, tensor.Vector([]int64{1, c.size})}
			opts := []ops.Option{ops.On(g.device.Stream()), dispatch.Using(registry)}
			report := check.Must(ops.Explain("Slice", inputs, nil, opts...))
			check.Equal(t, name+": the kernel", strings.TrimPrefix(report.Kernel, g.name+"/"), c.kernel)

			before := g.device.Stats()
			y := check.Must(ops.SliceAt(c.x, c.begin, []int{1, int(c.size)}, opts...))
			after := g.device.Stats()
			check.Equal(t, name+": the counts", registry.Counts(), c.want)
			check.Equal(t, name+": the bytes that the device saw", [2]int64{after.Uploaded - before.Uploaded, after.Downloaded - before.Downloaded},
				[2]int64{c.want.UploadedBytes, c.want.DownloadedBytes})
			check.Equal(t, name+": the result's device", y.Device(), g.device)
			check.Values[int64](t, check.Must(ops.Cast(y, tensor.I64)), 8, 9, 10, 11)
		}
	})
}

func TestDeferredFaultsArriveAtSync(t *testing.T) {
	test := func(t *testing.T, g target) {
		s := check.Must(g.device.NewStream())
		x, bad := g.put(check.Iota[float32](4)), g.put(tensor.Vector([]int64{4}))
		check.Must(ops.TakeAlong(x, g.put(tensor.Vector([]int64{3})), 0, ops.On(s), ops.Deferred()))
		check.OK(t, s.Sync())
		if g.name == fake.Full {
			check.Must(ops.SliceAt(x, bad, []int{1}, ops.On(s), ops.Deferred()))
		} else {
			check.Must(ops.Gather(x, bad, 0, ops.On(s), ops.Deferred()))
		}
		check.Values[float32](t, check.Must(ops.Slice(x, []int{1}, []int{1}, ops.On(s))), 1)
		check.Fails(t, s.Sync(), tensor.ErrArgument)
		check.OK(t, s.Close())
	}
	t.Run("cpu", func(t *testing.T) { test(t, target{device: device.Host()}) })
	eachDevice(t, func(t *testing.T, g target) {
		if g.name == fake.Bare {
			t.Skip("it checks on the host, at once")
		}
		test(t, g)
	})
}

func TestBadDataReachesOnlyItsOwnCaller(t *testing.T) {
	host := check.Iota[int32](4)
	calls := []func(x, index *tensor.Tensor) (*tensor.Tensor, error){
		func(x, index *tensor.Tensor) (*tensor.Tensor, error) { return ops.SliceAt(x, index, []int{1}) },
		func(x, index *tensor.Tensor) (*tensor.Tensor, error) { return ops.Gather(x, index, 0) },
		func(x, index *tensor.Tensor) (*tensor.Tensor, error) { return ops.TakeAlong(x, index, 0) },
		func(_, divisor *tensor.Tensor) (*tensor.Tensor, error) {
			return ops.Div(tensor.Scalar[int32](9), divisor)
		},
	}
	eachDevice(t, func(t *testing.T, g target) {
		x := g.put(host)
		var all sync.WaitGroup
		for i, call := range calls {
			bad := tensor.Vector([]int32{[]int32{4, 1 << 30, -5, 0}[i]})
			want := check.ErrOf(call(host, bad))
			check.Fails(t, want, tensor.ErrArgument)
			for range 20 {
				all.Go(func() { check.Fails(t, check.ErrOf(call(x, g.put(bad))), tensor.ErrArgument, want.Error()) })
				all.Go(func() { check.Values[int32](t, check.Must(call(x, g.put(tensor.Vector([]int32{3})))), 3) })
			}
		}
		all.Wait()
	})
}

// No kernel runs for an empty output, so the host checks the indices.
func TestExplainForetellsTheCheckOfAnEmptyCall(t *testing.T) {
	eachDevice(t, func(t *testing.T, g target) {
		inputs := []*tensor.Tensor{g.put(check.Iota[int8](0, 2)), g.put(tensor.Vector([]int32{1}))}
		attrs := map[string]any{"axis": 1}
		check.Equal(t, "the copies", len(check.Must(ops.Explain("Gather", inputs, attrs)).Copies), 1)
		check.Fails(t, check.ErrOf(ops.Explain("Gather", inputs, attrs, ops.Strict())), dispatch.ErrStrict, "indices")
		check.Fails(t, check.ErrOf(ops.Call("Gather", inputs, attrs, ops.Strict())), dispatch.ErrStrict, "indices")
	})
}

// A pooled call remembers the dtypes and the kernel of the one before it.
func TestSliceAfterAnUnlikeCall(t *testing.T) {
	floats, bytes, released := check.Iota[float32](4, 4), check.Iota[uint8](4, 4), check.Iota[float32](4, 4)
	released.Release()
	size := []int{1, 2}
	calls := map[string]func() (*tensor.Tensor, error){
		"[[5. 6.]]": func() (*tensor.Tensor, error) { return ops.Slice(floats, []int{1, 1}, size) },
		"[[8 9]]":   func() (*tensor.Tensor, error) { return ops.Slice(bytes, []int{2, 0}, size) },
		"[[1. 2.]]": func() (*tensor.Tensor, error) { return ops.SliceAt(floats, tensor.Vector([]int32{0, 1}), size) },
		"[[2. 3.]]": func() (*tensor.Tensor, error) { return ops.SliceAt(floats, tensor.Vector([]int64{0, 2}), size) },
		"[[1. 5.]]": func() (*tensor.Tensor, error) { return ops.Slice(check.Must(floats.Permute(1, 0)), []int{1, 0}, size) },
		"released":  func() (*tensor.Tensor, error) { return ops.Slice(released, []int{1, 1}, size) },
		"begin is":  func() (*tensor.Tensor, error) { return ops.SliceAt(floats, tensor.Vector([]float64{0, 0}), size) },
	}
	for _, before := range calls {
		for want, call := range calls {
			_, _ = before()
			got, err := call()
			check.Contains(t, fmt.Sprint(got, err), want)
		}
	}
}
