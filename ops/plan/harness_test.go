package plan_test

import (
	"log/slog"
	"os"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError) // the fake devices fall back by design
	os.Exit(m.Run())
}

type tensors = []*tensor.Tensor

var (
	gpus       = []string{"opencl", "cuda"}
	native     = []string{"cpu", "opencl", "cuda"}
	everywhere = []string{"cpu", fake.Full, fake.Bare, "opencl", "cuda"}
)

func vector[T tensor.Element](d *device.Device, values ...T) *tensor.Tensor {
	return check.Must(tensor.Vector(values).To(d))
}

// scoped makes a plan's function of one that tracks its calls.
func scoped(body func(s *tensor.Scope, args tensors) tensors) plan.Func {
	return func(args tensors) (tensors, error) {
		var s tensor.Scope
		defer s.Close()
		results := body(&s, args)
		for _, result := range results {
			s.Keep(result)
		}
		return results, s.Err()
	}
}

// newPlan makes a plan that lasts as long as the test.
func newPlan(t testing.TB, body func(s *tensor.Scope, args tensors) tensors, args ...*tensor.Tensor) *plan.Plan {
	t.Helper()
	p, err := plan.New(scoped(body), args...)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, p.Close()) })
	return p
}
