package gpu_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestLongAttentionStoresNoScores(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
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

func TestAttentionReadsAndWritesViewsInPlace(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		operand := func(shape ...int) *tensor.Tensor {
			return check.Must(check.Must(ops.Sin(check.Iota[float32](shape...))).To(d))
		}
		fused := check.Must(operand(2, 70, 3, 2, 12).Permute(2, 0, 3, 1, 4))
		third := func(i int) *tensor.Tensor { return check.Must(fused.Select(0, i)) }
		cache, transposed := check.Must(operand(2, 2, 200, 12).Narrow(2, 0, 90)), check.Must(operand(2, 2, 12, 90).Permute(0, 1, 3, 2))
		for name, kv := range map[string][2]*tensor.Tensor{
			"one projection": {third(1), third(2)}, "a narrowed cache": {cache, cache}, "transposed": {transposed, transposed},
		} {
			q, y := third(0), check.Must(operand(2, 70, 2, 12).Permute(0, 2, 1, 3))
			check.OK(t, d.Trim())
			before := d.Stats()
			check.Must(ops.Attention(q, kv[0], kv[1], nil, ops.Into(y), ops.Strict()))
			if after := d.Stats(); after.InUse+after.Cached > before.InUse+before.Cached {
				t.Errorf("%s: the call took device memory", name)
			}
			want := doubles(check.Must(ops.Attention(q, kv[0], kv[1], nil, ops.On(device.Host().Stream()), ops.Kernel("reference"))))
			for i, got := range doubles(check.Must(y.To(device.Host()))) {
				if !(math.Abs(got-want[i]) <= 1e-5) {
					t.Fatalf("%s: element %d is %v, want %v", name, i, got, want[i])
				}
			}
		}
	})
}

func TestSmallAttentionAllocatesNothing(t *testing.T) {
	check.SkipUnderRace(t)
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		q, y := check.Must(tensor.ZerosOn(d, tensor.F32, 1, 2, 20, 8)), check.Must(tensor.ZerosOn(d, tensor.F32, 1, 2, 20, 8))
		if n := testing.AllocsPerRun(50, func() { check.Must(ops.Attention(q, q, q, nil, ops.Into(y))) }); n != 0 {
			t.Errorf("%v allocations, want 0", n)
		}
	})
}
