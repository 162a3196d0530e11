package plan_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestAResultWithAnAddedAxisGoesToAStridedDestination(t *testing.T) {
	x := check.Iota[int32](2, 2)
	p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
		return tensors{s.Track(s.Track(ops.Neg(args[0])).BroadcastTo(1, 2, 2))}
	}, x)
	dst := check.Must(check.Iota[int32](1, 2, 2).Permute(0, 2, 1))
	check.Values[int32](t, check.Must(p.Run(tensors{x}, ops.Into(dst)))[0], 0, -1, -2, -3)
}

func TestAWrittenArgumentCannotRepeatElements(t *testing.T) {
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		x, repeated := vector[float32](d, 1, 2, 3), check.Must(vector[float32](d, 1).BroadcastTo(3))
		p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
			s.Track(ops.CumSum(args[0], 0, ops.Into(args[1])))
			return nil
		}, x, x)
		check.Fails(t, check.ErrOf(p.Run(tensors{x, repeated})), tensor.ErrArgument, "broadcast view")
	})
}

func TestTheFirstBadValueIsNamed(t *testing.T) {
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		table, first, second := vector[int64](d, 0, 1, 2), vector[int64](d, 7, 1), tensor.Vector([]int64{9, 0})
		p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
			return tensors{s.Track(ops.Gather(s.Track(ops.Gather(table, args[0], 0)), args[1], 0))}
		}, first, second)
		check.Fails(t, check.ErrOf(p.Run(tensors{first, second})), tensor.ErrArgument, "holds 7")
		check.Fails(t, check.ErrOf(p.Run(tensors{vector[int64](d, 0, 1), second})), tensor.ErrArgument, "holds 9")
		check.Fails(t, check.ErrOf(p.Run(tensors{first, tensor.Vector([]int64{1, 0})}, ops.Into(first))), tensor.ErrArgument, "holds 7")
	})
}

func TestManyDestinations(t *testing.T) {
	var args, into tensors
	for i := range int32(600) {
		args, into = append(args, tensor.Vector([]int32{i})), append(into, tensor.Vector([]int32{0}))
	}
	p := newPlan(t, func(s *tensor.Scope, args tensors) (results tensors) {
		for _, x := range slices.Backward(args) {
			results = append(results, s.Track(ops.Neg(x)))
		}
		return results
	}, args...)
	for _, dst := range []tensors{into, args} {
		for i, result := range check.Must(p.Run(args, ops.Into(dst...))) {
			check.Values(t, result, int32(i+1-len(args)))
		}
	}
	option := ops.Into(into...)
	check.SkipUnderRace(t)
	// The count is the whole process's, so it takes many runs to outweigh the clean-ups after earlier tests.
	check.Equal(t, "the allocations", testing.AllocsPerRun(2000, func() { check.Must(p.Run(args, option)) }), 0)
}

func TestAHeldStreamStopsNoOtherRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		x := check.Must(check.Iota[float32](16, 16).To(d))
		p, resume := newPlan(t, softmaxes(3), x), make(chan struct{})
		for i := range 4 {
			stream := check.Must(d.NewStream())
			t.Cleanup(func() { check.OK(t, stream.Close()) })
			if i == 0 {
				check.OK(t, stream.Callback(func() { <-resume }))
			}
			if check.Must(p.Run(tensors{x}, ops.On(stream))); i > 0 {
				check.OK(t, stream.Sync()) // the test times out if this waits for the first stream
			}
		}
		close(resume)
	})
}
