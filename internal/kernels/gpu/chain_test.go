package gpu_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// sumOfAll returns a plan that adds its arguments up.
func sumOfAll(t *testing.T, args []*tensor.Tensor) *plan.Plan {
	p := check.Must(plan.New(func(args []*tensor.Tensor) (_ []*tensor.Tensor, err error) {
		sum := args[0]
		for i := 1; i < len(args) && err == nil; i++ {
			sum, err = ops.Add(sum, args[i])
		}
		return []*tensor.Tensor{sum}, err
	}, args...))
	t.Cleanup(func() { check.OK(t, p.Close()) })
	return p
}

func TestChainsAroundTheLimitOfArguments(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		most := 49
		if strings.HasSuffix(t.Name(), "cuda") {
			most = 203
		}
		var args []*tensor.Tensor
		for i := range most + 1 {
			args = append(args, check.Must(tensor.Vector([]int32{1, int32(i)}).To(d)))
		}
		for _, n := range []int{most, most + 1} {
			p := sumOfAll(t, args[:n])
			check.Values(t, check.Must(p.Run(args[:n]))[0], int32(n), int32(n*(n-1)/2))
			if n == most {
				check.Contains(t, p.String(), "/chain")
			}
		}
	})
}

func TestChainOfALargeTransposedInput(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		const n = 1100
		x := check.Must(check.Iota[int32](n, n).To(d))
		args := []*tensor.Tensor{x, check.Must(x.Permute(1, 0)), tensor.Scalar[int32](7)}
		p := sumOfAll(t, args)
		check.Contains(t, p.String(), "/chain")
		for range 2 {
			for i, v := range check.Must(tensor.Values[int32](check.Must(p.Run(args))[0])) {
				if want := i + i%n*n + i/n + 7; int(v) != want {
					t.Fatalf("element %d is %d, want %d", i, v, want)
				}
			}
		}
	})
}
