package platformtest

import (
	"os"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

const cublasLt = "cuda/cublaslt"

func TestFakeCuBLASLtSuitsTheDriver(t *testing.T) {
	for _, version := range []string{"12080", "13000"} {
		t.Run(version, func(t *testing.T) {
			withFakeDriver(t, func() {
				d := open(t, "cuda")
				x, bias := check.Must(tensor.Spec(d, tensor.F16, 1024, 1024)), check.Must(tensor.Spec(d, tensor.F16, 1024))
				check.Equal(t, "a product's kernel", check.Must(ops.Explain("MatMul", []*tensor.Tensor{x, x}, nil)).Kernel, cublasLt)
				layer := check.Must(ops.Explain("Linear", []*tensor.Tensor{x, x, bias}, nil))
				// Only version 13 is given a layer of halves.
				check.Equal(t, "whether it is version 13", layer.Kernel == cublasLt, os.Getenv("FAKE_CUDA_VERSION") == "13000")
			}, "FAKE_CUDA_VERSION="+version, "TENON_CUBLASLT=")
		})
	}
}

// The fake driver has none of Tenon's kernels, so a product succeeds only if the library runs it.
func TestFakeCuBLASLtRunsWhenExplainNamesIt(t *testing.T) {
	withFakeDriver(t, func() {
		const side = 512
		d := open(t, "cuda")
		matrix := func(d *device.Device, offset int) *tensor.Tensor {
			memory := check.Must(tensor.Vector(make([]float32, offset+side*side)).To(d))
			return check.Must(check.Must(memory.Narrow(0, offset, side*side)).Reshape(side, side))
		}
		x, out := matrix(d, 0), matrix(d, 0)
		for name, c := range map[string]struct {
			a, out *tensor.Tensor
			runs   bool
		}{
			"aligned":                {x, out, true},
			"an unaligned factor":    {matrix(d, 1), out, false},
			"an unaligned result":    {x, matrix(d, 1), false},
			"aligned by its upload":  {matrix(device.Host(), 1), out, true},
			"a transposed factor":    {check.Must(x.Permute(1, 0)), out, true},
			"in place":               {out, out, true},
			"transposed, and copied": {check.Must(out.Permute(1, 0)), out, false},
		} {
			report := check.Must(ops.Explain("MatMul", []*tensor.Tensor{c.a, x}, nil, ops.Into(c.out)))
			err := check.ErrOf(ops.MatMul(c.a, x, ops.Into(c.out)))
			if (report.Kernel == cublasLt) != c.runs || (err == nil) != c.runs {
				t.Errorf("%s: the call gives %v after\n%v", name, err, report)
			}
		}
	}, "TENON_CUBLASLT=")
}
