package reduce_test

import (
	"fmt"
	"testing"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// tryEachKernel runs float32 problems that between them reach every kernel of some ops.
func tryEachKernel(t *testing.T, d *gputest.Device, ops ...string) {
	problems := []problem{along(1, 11_001, 3), along(1, 7, 5003), along(1, 3, 131, 87), along(0, 11_003, 3), along(0, 1201, 16)}
	for _, op := range ops {
		for _, p := range problems {
			if op == "LayerNorm" && p.axes[0] == 0 {
				continue
			}
			call{op: op, k: min(p.shape[p.axes[0]], 1100)}.try(t, d, tensor.F32, p)
		}
	}
}

func TestSmallGroups(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		if testing.Short() {
			t.Skip("each size of group needs its own builds")
		}
		for _, size := range []int{64, 1} {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				small := d.WithGroupSize(t, size)
				tryEachKernel(t, small, "ArgMax", "Softmax")
				if size == 1 || *sweep {
					tryEachKernel(t, small, "CumSum", "TopK")
					call{op: "TopK", k: 1}.try(t, small, tensor.F32, along(0, 5003))
				}
				if *sweep {
					tryEachKernel(t, small, "Sum", "LayerNorm")
				}
			})
		}
	})
}

func TestPastTheIndexLimit(t *testing.T) {
	defer gpu.LowerIndexLimit(6000)()
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		tryEachKernel(t, d, "Sum", "ArgMax", "CumSum", "TopK", "Softmax")
		call{op: "Softmax", inPlace: true}.try(t, d.WithComputeUnits(32), tensor.F32, along(1, 3, 20_001)) // a workspace for each piece
	})
}
