package plan_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// layers runs kernels of each family that use scratch, several launches, or groups that wait for each other.
// Each needs all of the result before it. On CUDA, large products go to cuBLASLt if that is installed.
func layers(s *tensor.Scope, args tensors) tensors {
	x, side := args[0], args[0].Dim(0)
	weights := func(count int) *tensor.Tensor { return s.Track(s.Track(args[0].Reshape(-1)).Narrow(0, 0, count)) }
	for range 2 {
		x = s.Track(ops.MatMul(x, args[0]))
		x = s.Track(ops.CumSum(x, 0))
		if x.Device().Info().Platform == "cuda" { // PoCL takes many seconds to compile these
			heads := s.Track(s.Track(ops.RMSNorm(x, weights(side), 1e-5)).Reshape(1, side/64, side, 64))
			images := s.Track(ops.Attention(heads, heads, heads, nil))
			filters := s.Track(weights(side*side/64/64).Reshape(side/64, side/64, 1, 1))
			x = s.Track(ops.Conv2D(images, filters, nil))
		}
		x = s.Track(s.Track(ops.RMSNorm(s.Track(x.Reshape(2, -1)), weights(side*side/2), 1e-5)).Reshape(side, side))
	}
	return tensors{x}
}

func TestAGraphOfLayersFollowsItsData(t *testing.T) {
	gputest.On(t, gpus, func(t *testing.T, d *device.Device) {
		sides, runs := []int{64, 256, 1024}, 30
		if d.Info().Kind == "cpu" {
			sides, runs = sides[:1], 3
		}
		compare := func(dt tensor.DType, side int) {
			args, dst := tensors{check.Must(tensor.ZerosOn(d, dt, side, side))}, check.Must(tensor.ZerosOn(d, dt, side, side))
			p, values := newPlan(t, layers, args...), make([]float32, side*side)
			for run := range runs {
				for i := range values {
					values[i] = rand.Float32() - 0.5
				}
				fresh := check.Must(vector(d, values...).Reshape(side, side))
				check.Must(ops.Cast(fresh, dt, ops.Into(args[0])))
				check.Must(p.Run(args, ops.Into(dst)))
				want := check.Must(scoped(layers)(args))
				if !bytes.Equal(check.Must(dst.Bytes()), check.Must(want[0].Bytes())) {
					t.Fatalf("%v of side %d: run %d differs from the eager calls", dt, side, run)
				}
				release(want, tensors{fresh})
			}
		}
		for _, side := range sides {
			if compare(tensor.F32, side); d.Info().Platform == "cuda" {
				compare(tensor.BF16, side)
			}
		}
		defer gpu.ForceWatchdog(1 << 10)()
		compare(tensor.F32, 2*sides[0])
	})
}
