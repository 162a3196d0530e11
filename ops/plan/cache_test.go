package plan_test

import (
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// cacheWriters write a row of a cache at a position, which is a vector of the row's index and a 0.
var cacheWriters = map[string]struct {
	write   func(s *tensor.Scope, cache, row, position *tensor.Tensor)
	pastEnd string
}{
	"SliceUpdate": {func(s *tensor.Scope, cache, row, position *tensor.Tensor) {
		s.Track(ops.SliceUpdateAt(cache, row, position, ops.Into(cache)))
	}, "begin[0] = 3 ends past 3"},
	"Scatter": {func(s *tensor.Scope, cache, row, position *tensor.Tensor) {
		s.Track(ops.Scatter(cache, s.Track(position.Narrow(0, 0, 1)), row, 0, ops.Into(cache)))
	}, "indices holds 3, want an index in [-3, 3)"},
}

func TestAPlanAdvancesACache(t *testing.T) {
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		for name, writer := range cacheWriters {
			for _, home := range []*device.Device{device.Host(), d} {
				t.Run(name+"/position on "+home.String(), func(t *testing.T) {
					memory := check.Must(tensor.ZerosOn(d, tensor.F32, 5, 2)) // the cache, between two rows that must stay 0
					args := tensors{check.Must(memory.Narrow(0, 1, 3)), check.Must(vector[float32](d, 1, 2).Reshape(1, 2)), vector[int64](home, 0, 0)}
					step := vector[int64](home, 1, 0)
					p := newPlan(t, func(s *tensor.Scope, a tensors) tensors {
						writer.write(s, a[0], a[1], a[2])
						s.Track(ops.Add(a[1], a[1], ops.Into(a[1])))
						s.Track(ops.Add(a[2], step, ops.Into(a[2])))
						return nil
					}, args...)
					for range 3 {
						check.Must(p.Run(args))
					}
					check.Values[float32](t, memory, 0, 0, 1, 2, 2, 4, 4, 8, 0, 0)
					check.Values[int64](t, args[2], 3, 0)

					check.Fails(t, check.ErrOf(p.Run(args)), tensor.ErrArgument, writer.pastEnd)
					check.Values[float32](t, check.Must(memory.Select(0, 0)), 0, 0)
					check.Values[float32](t, check.Must(memory.Select(0, 4)), 0, 0)

					args[1], args[2] = check.Must(vector[float32](d, 7, 9).Reshape(1, 2)), vector[int64](home, 1, 0)
					check.Must(p.Run(args))
					check.Values[float32](t, check.Must(memory.Select(0, 2)), 7, 9)
				})
			}
		}
	})
}

func TestAKernelThatNeedsBeginIsNotGivenAStandIn(t *testing.T) {
	registry := dispatch.NewRegistry()
	dispatch.RegisterIn(registry, opdef.SliceUpdate, dispatch.Kernel[opdef.SliceUpdateParams]{
		Name: "outside", Platform: "cpu", Priority: 1000,
		Run: func(c *dispatch.Call, p *opdef.SliceUpdateParams) error {
			output := dispatch.Data[float32](c.Output(0))
			copy(output, dispatch.Data[float32](c.Input(0)))
			output[p.Begin[0]] = -1 // which shows that it ran
			return nil
		},
	})
	d := device.Host()
	args := tensors{vector[float32](d, 0, 0, 0), vector[float32](d, 5), vector[int32](d, 2)}
	p := newPlan(t, func(s *tensor.Scope, a tensors) tensors {
		fixed := s.Track(ops.SliceUpdate(a[0], a[1], []int{1}, dispatch.Using(registry)))
		return tensors{s.Track(ops.SliceUpdateAt(fixed, a[1], a[2], dispatch.Using(registry)))}
	}, args...)
	check.Values[float32](t, check.Must(p.Run(args))[0], 0, -1, 5)
}
