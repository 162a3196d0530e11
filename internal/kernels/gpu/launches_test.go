package gpu_test

import (
	"fmt"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// encoderCalls are the layers of a small encoder on one sentence, whose time is that of their launches.
func encoderCalls(d *device.Device, tokens int) map[string]func() error {
	zeros := func(shape ...int) *tensor.Tensor { return check.Must(tensor.ZerosOn(d, tensor.F32, shape...)) }
	byHead := func(x *tensor.Tensor) *tensor.Tensor { return check.Must(x.Permute(0, 2, 1, 3)) }
	h, scale := zeros(1, tokens, 384), zeros(384)
	q, attended := byHead(check.Must(zeros(1, tokens, 3, 12, 32).Select(2, 1))), byHead(zeros(1, tokens, 12, 32))
	mask := check.Must(tensor.ZerosOn(d, tensor.Bool, 1, 1, 1, tokens))
	calls := map[string]func() error{
		"LayerNorm": func() error { return check.ErrOf(ops.LayerNorm(h, scale, scale, 1e-12, ops.Into(h))) },
		"Attention": func() error { return check.ErrOf(ops.Attention(q, q, q, mask, ops.Into(attended))) },
	}
	for _, size := range [][2]int{{1152, 384}, {384, 384}, {1536, 384}, {384, 1536}} {
		x, weights, bias, y := zeros(1, tokens, size[1]), zeros(size[:]...), zeros(size[0]), zeros(1, tokens, size[0])
		calls[fmt.Sprint("Linear", size)] = func() error {
			return check.ErrOf(ops.Linear(x, weights, bias, ops.Activation("gelu"), ops.Into(y)))
		}
	}
	return calls
}

func TestLayersOnFewTokensLaunchOnce(t *testing.T) {
	d, driver := fake.NewIdle(t, "cuda")
	for _, tokens := range []int{3, 11, 32, 50} {
		for name, call := range encoderCalls(d, tokens) {
			check.OK(t, call()) // loads its kernel
			driver.FailAfter(1)
			if err := call(); err != nil {
				t.Errorf("%s on %d tokens makes a second request of the device: %v", name, tokens, err)
			}
			driver.FailAfter(-1)
		}
	}
}

// BenchmarkEncoderCalls times a call and its kernel on each GPU, and the planning alone on a device that does nothing.
func BenchmarkEncoderCalls(b *testing.B) {
	for _, platform := range []string{"idle", "cuda", "opencl"} {
		b.Run(platform, func(b *testing.B) {
			d, err := device.Open(platform)
			if platform == "idle" {
				d, _ = fake.NewIdle(b, "cuda")
			} else if err != nil {
				b.Skip(err)
			}
			for name, call := range encoderCalls(d, 32) {
				b.Run(name, func(b *testing.B) {
					check.OK(b, call())
					check.OK(b, d.Stream().Sync())
					b.ResetTimer()
					for range b.N { // b.Loop would stop the clock before the device has finished
						if err := call(); err != nil {
							b.Fatal(err)
						}
					}
					check.OK(b, d.Stream().Sync())
				})
			}
		})
	}
}
