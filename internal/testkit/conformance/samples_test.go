package conformance

import (
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

// samples reach the GPU kernels that generated calls seldom do. Their sums of integers are exact in any order.
func samples() []opstest.Sample {
	small := func(dt tensor.DType, shape ...int) *tensor.Tensor {
		return check.Must(ops.Cast(check.Must(ops.Mod(check.Iota[int32](shape...), tensor.Scalar[int32](3))), dt))
	}
	sample := func(op string, attrs map[string]any, inputs ...*tensor.Tensor) opstest.Sample {
		return opstest.Sample{Op: op, Inputs: inputs, Attrs: attrs}
	}
	softmax := func(axis int, shape ...int) opstest.Sample {
		s := sample("Softmax", map[string]any{"axis": axis}, small(tensor.F32, shape...))
		s.ULPs = 256 // a rounding for each term that an accumulator may take
		return s
	}
	return []opstest.Sample{
		sample("Gather", map[string]any{"axis": 0}, small(tensor.U8, 3, 4099), small(tensor.I32, 70)),
		sample("Transpose", nil, small(tensor.F32, 260, 300)),
		sample("Conv2D", nil, small(tensor.F32, 1, 16, 12, 12), small(tensor.F32, 32, 16, 1, 1)),
		sample("Conv2D", nil, small(tensor.F32, 1, 128, 4, 4), small(tensor.F32, 16, 128, 3, 3)),
		sample("Conv2D", nil, small(tensor.F32, 1, 1, 18, 19), small(tensor.F32, 2, 1, 17, 17)),
		sample("Linear", nil, small(tensor.F32, 9, 260), small(tensor.F32, 14, 260)),
		sample("Linear", nil, small(tensor.BF16, 150, 136), small(tensor.BF16, 264, 136), small(tensor.BF16, 264)),
		sample("MatMul", nil, small(tensor.F16, 2, 72, 520), small(tensor.F16, 520, 136)),
		sample("Linear", nil, small(tensor.BF16, 37, 512), check.Must(ops.Cast(small(tensor.F32, 139, 512), tensor.F8E4M3))),
		sample("CumSum", map[string]any{"axis": 0}, small(tensor.F32, 301, 16)),
		softmax(0, 301, 16),
		softmax(1, 700, 7),
		softmax(1, 1, 33001),
	}
}
