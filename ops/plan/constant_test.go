package plan_test

import (
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestAConstantHasWhatWasQueuedForIt(t *testing.T) {
	stream := check.Must(device.Host().NewStream())
	defer func() { check.OK(t, stream.Close()) }()
	x := check.Must(ops.Fill(tensor.Scalar[float32](1), []int{1, 96, 3, 3}))
	for _, filters := range []int{1, 160} { // copied, and packed
		weight := check.Must(tensor.Zeros(tensor.F32, filters, 96, 3, 3))
		check.OK(t, stream.Callback(func() { time.Sleep(50 * time.Millisecond) }))
		check.Must(ops.Fill(tensor.Scalar[float32](1), weight.Shape(), ops.Into(weight), ops.On(stream)))
		p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
			return tensors{s.Track(ops.Min(s.Track(ops.Conv2D(args[0], weight, nil, ops.Pads(1, 1, 1, 1)))))}
		}, x)
		check.Values[float32](t, check.Must(p.Run(tensors{x}))[0], 96*4)
	}
}
