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

func TestOnlyHopperMultipliesByWgmma(t *testing.T) {
	kernel := func(d *device.Device, dt, weight tensor.DType, m, n, k int) string {
		inputs := []*tensor.Tensor{check.Must(tensor.ZerosOn(d, dt, m, k)), check.Must(tensor.ZerosOn(d, weight, n, k))}
		return check.Must(ops.Explain("Linear", inputs, nil)).Kernel
	}
	cases := []struct {
		dt, weight      tensor.DType
		m, n, k         int
		hopper, earlier string
	}{
		{tensor.BF16, tensor.BF16, 512, 1024, 1024, "gemm-wgmma", "gemm-mma"},
		{tensor.F16, tensor.F16, 4, 1024, 1024, "gemm-wgmma", "gemm-mma"},
		{tensor.BF16, tensor.BF16, 1, 8192, 4096, "gemm-wgmma", "gemm-mma"},
		{tensor.BF16, tensor.BF16, 1, 1024, 1024, "gemm-mma", "gemm-mma"},
		{tensor.BF16, tensor.BF16, 4, 1024, 1023, "gemm-mma", "gemm-mma"},
		{tensor.BF16, tensor.BF16, 16, 16, 16, "gemm-mma", "gemm-mma"},
		{tensor.BF16, tensor.BF16, 8, 8, 70000, "gemm-mma", "gemm-mma"},
		{tensor.F32, tensor.F32, 512, 1024, 1024, "gemm", "gemm"},
		{tensor.BF16, tensor.Q4_K, 16, 1024, 1024, "gemm-mixed-wgmma", "gemm-mixed"},
		{tensor.BF16, tensor.Q4_K, 1, 1024, 1024, "gemm-mixed", "gemm-mixed"},
		{tensor.F32, tensor.Q4_K, 16, 1024, 1024, "gemm-mixed", "gemm-mixed"},
	}
	t.Run("hopper", func(t *testing.T) {
		d, _ := fake.NewIdle(t, "cuda", fake.Hopper)
		for _, c := range cases {
			check.Equal(t, fmt.Sprint(c), kernel(d, c.dt, c.weight, c.m, c.n, c.k), "cuda/"+c.hopper)
		}
	})
	t.Run("earlier", func(t *testing.T) {
		d, _ := fake.NewIdle(t, "cuda")
		for _, c := range cases {
			check.Equal(t, fmt.Sprint(c), kernel(d, c.dt, c.weight, c.m, c.n, c.k), "cuda/"+c.earlier)
		}
	})
}

// The fake device refuses the tensor maps that a real one would.
func TestHopperReadsAlignedFactorsInOneLaunch(t *testing.T) {
	d, driver := fake.NewIdle(t, "cuda", fake.Hopper)
	launchesOnce := func(what string, call func() (*tensor.Tensor, error)) {
		check.Must(call()) // loads its kernel
		driver.FailAfter(1)
		defer driver.FailAfter(-1)
		if _, err := call(); err != nil {
			t.Errorf("%s makes a second request of the device: %v", what, err)
		}
	}
	for _, size := range [][3]int{{8, 2048, 2048}, {40, 264, 4096}, {136, 1000, 2048}, {2056, 520, 2048}} {
		m, n, k := size[0], size[1], size[2]
		for layout := range 8 {
			matrices := func(bit, rows, columns int) *tensor.Tensor {
				if layout>>bit&1 == 0 {
					return check.Must(tensor.ZerosOn(d, tensor.F16, 2, rows, columns))
				}
				return check.Must(check.Must(tensor.ZerosOn(d, tensor.F16, 2, columns, rows)).Permute(0, 2, 1))
			}
			a, b, into := matrices(0, m, k), matrices(1, k, n), ops.Into(matrices(2, m, n))
			launchesOnce(fmt.Sprint("MatMul of ", size, " in layout ", layout), func() (*tensor.Tensor, error) { return ops.MatMul(a, b, into) })
		}
		x, into := check.Must(tensor.ZerosOn(d, tensor.BF16, m, k)), ops.Into(check.Must(tensor.ZerosOn(d, tensor.BF16, m, n)))
		for _, dt := range tensor.PackedTypes.List() {
			weight := check.Must(tensor.ZerosOn(d, dt, n, k))
			launchesOnce(fmt.Sprint("Linear of ", size, " in ", dt), func() (*tensor.Tensor, error) { return ops.Linear(x, weight, nil, into) })
		}
	}
}
