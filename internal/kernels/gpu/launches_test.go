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

func TestACacheIsUpdatedInOneLaunch(t *testing.T) {
	d, driver := fake.NewIdle(t, "cuda")
	cache, rows := check.Must(tensor.ZerosOn(d, tensor.BF16, 8, 4096, 128)), check.Must(tensor.ZerosOn(d, tensor.BF16, 8, 4, 128))
	indices := check.Must(tensor.ZerosOn(d, tensor.I64, 4))
	begin, s := check.Must(indices.Narrow(0, 0, 3)), check.Must(d.NewStream())
	opts := []ops.Option{ops.Into(cache), ops.On(s), ops.Deferred()}
	for name, call := range map[string]func() error{
		"Scatter":     func() error { return check.ErrOf(ops.Scatter(cache, indices, rows, 1, opts...)) },
		"SliceUpdate": func() error { return check.ErrOf(ops.SliceUpdateAt(cache, rows, begin, opts...)) },
	} {
		check.OK(t, call()) // loads its kernel
		driver.FailAfter(1)
		if err := call(); err != nil {
			t.Errorf("%s makes a second request of the device: %v", name, err)
		}
		driver.FailAfter(-1)
	}
	check.OK(t, s.Close())
}

// smallCalls reach the families of kernels that encoderCalls does not.
func smallCalls(d *device.Device) map[string]func() error {
	zeros := func(shape ...int) *tensor.Tensor { return check.Must(tensor.ZerosOn(d, tensor.F32, shape...)) }
	x, y, row := zeros(1, 16, 4, 4), ops.Into(zeros(1, 16, 4, 4)), zeros(4)
	weights, bias, halves := zeros(16, 16, 1, 1), zeros(16), []*tensor.Tensor{zeros(1, 8, 4, 4), zeros(1, 8, 4, 4)}
	transposed := check.Must(x.Permute(0, 1, 3, 2))
	return map[string]func() error{
		"Add":       func() error { return check.ErrOf(ops.Add(x, x, y)) },
		"Broadcast": func() error { return check.ErrOf(ops.Add(x, row, y)) },
		"Copy":      func() error { return check.ErrOf(ops.Copy(transposed, y)) },
		"Concat":    func() error { return check.ErrOf(ops.Concat(halves, 1, y)) },
		"Conv2D":    func() error { return check.ErrOf(ops.Conv2D(x, weights, bias, y)) },
	}
}

func TestPlanningAllocatesNothing(t *testing.T) {
	d, _ := fake.NewIdle(t, "cuda")
	for _, calls := range []map[string]func() error{encoderCalls(d, 32), smallCalls(d)} {
		for name, call := range calls {
			if count := testing.AllocsPerRun(100, func() { check.OK(t, call()) }); count > 0 {
				t.Errorf("%s: %v allocations", name, count)
			}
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
