package gpu_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestLongAttentionStoresNoScores(t *testing.T) {
	eachGPU(t, func(t *testing.T, d *device.Device) {
		tokens := 16384
		if d.Info().Kind == driver.CPU {
			tokens = 2048 // the work grows as the square
		}
		// Equal scores make row i the mean of the values 0 to i.
		q := check.Must(tensor.ZerosOn(d, tensor.F32, 1, 1, tokens, 4))
		v := check.Must(check.Iota[float32](1, 1, tokens, 1).To(d))
		check.OK(t, d.Trim())
		before := d.Stats()
		y := check.Must(ops.Attention(q, q, v, nil, ops.Causal()))
		after := d.Stats()
		if grown := after.InUse + after.Cached - before.InUse - before.Cached; grown > int64(128*tokens) {
			t.Errorf("the call took %d bytes of device memory, want at most 128 a token", grown)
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

func TestAttentionOverTransposedKeysAndValues(t *testing.T) {
	eachGPU(t, func(t *testing.T, d *device.Device) {
		operand := func(shape ...int) *tensor.Tensor {
			return check.Must(check.Must(ops.Sin(check.Iota[float32](shape...))).To(d))
		}
		q := operand(2, 2, 150, 12)
		k, v := check.Must(operand(2, 2, 12, 90).Permute(0, 1, 3, 2)), check.Must(operand(2, 2, 7, 90).Permute(0, 1, 3, 2))
		want := doubles(check.Must(ops.Attention(q, k, v, nil, ops.On(device.Host().Stream()), ops.Kernel("reference"))))
		for i, got := range doubles(check.Must(check.Must(ops.Attention(q, k, v, nil)).To(device.Host()))) {
			if !(math.Abs(got-want[i]) <= 1e-5) {
				t.Fatalf("element %d is %v, want %v", i, got, want[i])
			}
		}
	})
}

func TestSmallAttentionAllocatesNothing(t *testing.T) {
	skipUnderRace(t)
	eachGPU(t, func(t *testing.T, d *device.Device) {
		q, y := check.Must(tensor.ZerosOn(d, tensor.F32, 1, 2, 20, 8)), check.Must(tensor.ZerosOn(d, tensor.F32, 1, 2, 20, 8))
		if n := testing.AllocsPerRun(50, func() { check.Must(ops.Attention(q, q, q, nil, ops.Into(y))) }); n != 0 {
			t.Errorf("%v allocations, want 0", n)
		}
	})
}
