package plan_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func TestAConstantHasWhatWasQueuedForIt(t *testing.T) {
	stream := check.Must(device.Host().NewStream())
	defer func() { check.OK(t, stream.Close()) }()
	x := check.Must(ops.Fill(tensor.Scalar[float32](1), []int{1, 256, 7, 7}))
	for _, filters := range []int{2, 256} { // copied, and packed
		weight := check.Must(tensor.Zeros(tensor.F32, filters, 128, 3, 3))
		check.OK(t, stream.Callback(func() { time.Sleep(50 * time.Millisecond) }))
		check.Must(ops.Fill(tensor.Scalar[float32](1), weight.Shape(), ops.Into(weight), ops.On(stream)))
		p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
			return tensors{s.Track(ops.Min(s.Track(ops.Conv2D(args[0], weight, nil, ops.Pads(1, 1, 1, 1), ops.Groups(2)))))}
		}, x)
		check.Values[float32](t, check.Must(p.Run(tensors{x}))[0], 128*4)
	}
}

// memoryInUse returns the bytes of Go's heap and of the host's pool.
func memoryInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc) + device.Host().Stats().InUse
}

func TestConstantsAreNotMultiplied(t *testing.T) {
	const steps, length = 256, 16 << 10
	registry := dispatch.NewRegistry()
	dispatch.RegisterIn(registry, opdef.Add, dispatch.Kernel[opdef.ElementwiseParams]{
		Name: "dense", Platform: "cpu", Priority: 1000, Types: dispatch.Types{"T": tensor.SetOf(tensor.I32)},
		Run: func(c *dispatch.Call, _ *opdef.ElementwiseParams) error {
			x, sum := dispatch.Data[int32](c.Input(0)), dispatch.Data[int32](c.Output(0))
			for i, y := range dispatch.Data[int32](c.Input(1)) {
				sum[i] = x[i] + y
			}
			return nil
		},
	})
	rows := check.Must(ops.Fill(tensor.Scalar[int32](1), []int{steps, length}))
	row := check.Must(ops.Copy(check.Must(rows.Select(0, 0))))
	for name, test := range map[string]struct {
		constant func(step int) *tensor.Tensor
		limit    int64
	}{
		"one tensor": {func(int) *tensor.Tensor { return row }, 8 << 20},
		"slices":     {func(step int) *tensor.Tensor { return check.Must(rows.Select(0, step)) }, 8 << 20},
		"views that the kernel needs copied": {func(step int) *tensor.Tensor {
			return check.Must(check.Must(check.Must(rows.Reshape(-1)).Narrow(0, step, 16*length)).Flip())
		}, 160 << 20},
	} {
		x := check.Must(tensor.Zeros(tensor.I32, test.constant(0).Len()))
		before := memoryInUse()
		p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
			for step := range steps {
				s.Track(ops.Add(args[0], test.constant(step), ops.Into(args[0]), dispatch.Using(registry)))
			}
			return tensors{s.Track(ops.Min(args[0]))}
		}, x)
		if grown := memoryInUse() - before; grown > test.limit {
			t.Errorf("%s: the plan takes %d bytes", name, grown)
		}
		check.Values[int32](t, check.Must(p.Run(tensors{x}))[0], steps)
	}
}

func TestASliceThatChangesWhileRecordingIsReadAtEachCall(t *testing.T) {
	values := []int32{1, 2}
	constant, x := tensor.Vector(values), tensor.Vector([]int32{0, 0})
	p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
		y := s.Track(ops.Add(args[0], constant))
		values[0] = 10
		return tensors{s.Track(ops.Add(y, constant))}
	}, x)
	check.Values[int32](t, check.Must(p.Run(tensors{x}))[0], 11, 4)
}
