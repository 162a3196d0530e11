package conformance

import (
	"github.com/tenon/tenon/internal/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

// samples reach the GPU kernels that generated calls seldom do. Their sums are exact in any order.
func samples() []opstest.Sample {
	small := func(dt tensor.DType, shape ...int) *tensor.Tensor {
		return check.Must(ops.Cast(check.Must(ops.Mod(check.Iota[int32](shape...), tensor.Scalar[int32](3))), dt))
	}
	sample := func(op string, attrs map[string]any, inputs ...*tensor.Tensor) opstest.Sample {
		return opstest.Sample{Op: op, Inputs: inputs, Attrs: attrs}
	}
	return []opstest.Sample{
		sample("Gather", map[string]any{"axis": 0}, small(tensor.U8, 3, 4099), small(tensor.I32, 70)),
		sample("Transpose", nil, small(tensor.F32, 260, 300)),
		sample("Conv2D", nil, small(tensor.F32, 1, 16, 12, 12), small(tensor.F32, 32, 16, 1, 1)),
		sample("Conv2D", nil, small(tensor.F32, 1, 128, 4, 4), small(tensor.F32, 16, 128, 3, 3)),
	}
}
