package gpu_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestLongAttentionStoresNoScores(t *testing.T) {
	const tokens, depth = 16384, 4
	eachGPU(t, func(t *testing.T, d *device.Device) {
		// Equal scores make row i the mean of the values 0 to i.
		q := check.Must(tensor.ZerosOn(d, tensor.F32, 1, 1, tokens, depth))
		v := check.Must(check.Iota[float32](1, 1, tokens, 1).To(d))
		check.OK(t, d.Trim())
		before := d.Stats()
		y := check.Must(ops.Attention(q, q, v, nil, ops.Causal()))
		after := d.Stats()
		if grown := after.InUse + after.Cached - before.InUse - before.Cached; grown > 64*tokens {
			t.Errorf("the call took %d bytes of device memory, want at most 64 a token", grown)
		}
		if after.Downloaded != before.Downloaded {
			t.Error("the call fell back to the host")
		}
		for i, got := range doubles(check.Must(y.To(device.Host()))) {
			if want := float64(i) / 2; !(math.Abs(got-want) <= 1e-3*want) {
				t.Fatalf("row %d is %v, want %v", i, got, want)
			}
		}
	})
}
