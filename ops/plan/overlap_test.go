package plan_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// block has layers that share an input, a gate, and a residual. Each step reads what the one before it wrote.
func block(weight tensor.DType) func(*tensor.Scope, tensors) tensors {
	return func(s *tensor.Scope, a tensors) tensors {
		m := &constants{s, a[0].Device(), a[0].DType(), "exact"}
		n := m.norm(a[0])
		q, k, v := m.linear(n, weight, 2048), m.linear(n, weight, 264), m.linear(n, weight, 300)
		hidden := s.Track(ops.Mul(m.linear(q, weight, 2048, ops.Activation("silu")), m.linear(q, weight, 2048)))
		unbiased := func(x *tensor.Tensor, n int, opts ...ops.Option) *tensor.Tensor { // several of these are one kernel
			return s.Track(ops.Linear(x, check.Must(randomWeight(weight, n, x.Dim(-1)).To(m.on)), nil, opts...))
		}
		x := s.Track(ops.Neg(q))
		gated := s.Track(ops.Mul(unbiased(x, 2048), unbiased(x, 2048, ops.Activation("gelu"))))
		left, right := unbiased(gated, 200), unbiased(gated, 328)
		return tensors{s.Track(ops.Add(a[0], m.linear(hidden, weight, a[0].Dim(-1)))), s.Track(ops.Neg(k)), v, left, right}
	}
}

var overlapped = []string{"Linear, Linear, Linear", "Linear, Linear, Mul", "Linear, Linear, Mul", "Linear, Linear", "Linear, Add"}

func TestHopperJoinsLayersOfManyRows(t *testing.T) {
	d, _ := fake.NewIdle(t, "cuda", fake.Hopper)
	for _, weight := range []tensor.DType{tensor.BF16, tensor.Q4_K} {
		if p := newPlan(t, block(weight), noise(d, tensor.BF16, 0, []int{40, 2048})); !slices.Equal(fusedLists(p.String()), overlapped) {
			t.Errorf("want %q fused in\n%v", overlapped, p)
		}
	}
}

// The fake device refuses the tensor maps that a real one would.
func TestHopperRunsJoinedLayersInOneLaunch(t *testing.T) {
	d, _ := fake.NewIdle(t, "cuda", fake.Hopper)
	for _, rows := range []int{3, 13, 40, 300, 1000} {
		p := newPlan(t, func(s *tensor.Scope, a tensors) tensors {
			linear := func(x *tensor.Tensor, n int, opts ...ops.Option) *tensor.Tensor {
				return s.Track(ops.Linear(x, check.Must(tensor.ZerosOn(d, tensor.BF16, n, x.Dim(-1))), nil, opts...))
			}
			q, k, v := linear(a[0], 1024), linear(a[0], 520), linear(a[0], 520)
			return tensors{s.Track(ops.Mul(linear(q, 11000, ops.Activation("silu")), linear(q, 11000))), k, v}
		}, check.Must(tensor.ZerosOn(d, tensor.BF16, rows, 1024)))
		if !strings.Contains(p.String(), "\n2 launches") {
			t.Errorf("want 2 launches in\n%v", p)
		}
	}
}

func TestLayersThatOverlapAreRight(t *testing.T) {
	gputest.On(t, []string{"cuda"}, func(t *testing.T, d *device.Device) {
		if !slices.Contains(d.Info().Features, gpu.HopperFeature) {
			t.Skip("layers overlap only with capability 9.0")
		}
		for _, weight := range []tensor.DType{tensor.F16, tensor.Q8_0} {
			for _, rows := range []int{5, 300} {
				t.Run(fmt.Sprint(weight, "/", rows), func(t *testing.T) {
					x := noise(d, tensor.F16, 0, []int{rows, 2048})
					checkOverlap(t, block(weight), x, noise(d, tensor.F16, 3, x.Shape()))
				})
			}
		}
	})
}

// checkOverlap alternates two inputs, so that a kernel which starts too early reads the other's values.
func checkOverlap(t *testing.T, body func(*tensor.Scope, tensors) tensors, x, other *tensor.Tensor) {
	p := newPlan(t, body, x)
	first := check.Must(p.Run(tensors{x}))
	for i, want := range check.Must(scoped(body)(tensors{check.Must(x.To(device.Host()))})) {
		wanted := float64s(want)
		for j, value := range float64s(first[i]) {
			if !(math.Abs(value-wanted[j]) <= 2e-2*(1+math.Abs(wanted[j]))) {
				t.Fatalf("element %d of result %d is %v, want %v from\n%v", j, i, value, wanted[j], p)
			}
		}
	}
	for run := range 20 {
		check.Must(p.Run(tensors{other}))
		for i, got := range check.Must(p.Run(tensors{x})) {
			if !bytes.Equal(check.Must(got.Bytes()), check.Must(first[i].Bytes())) {
				t.Fatalf("result %d differs in run %d", i, run)
			}
		}
	}
}
