package gpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu/quant"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// registerPackedCasts adds Cast from and to the packed dtypes.
func registerPackedCasts(platform string) {
	register := func(suffix string, floats tensor.TypeSet, features ...string) {
		registerKernel(opdef.Cast, dispatch.Kernel[opdef.CastParams]{
			Name: platform + "/dequantize" + suffix, Platform: platform, Priority: priority, Features: features,
			Types: dispatch.Types{"T": tensor.PackedTypes, "to": floats},
			Run: func(c *dispatch.Call, _ *opdef.CastParams) error {
				return quant.Dequantize(queue(c), denseRow(c.Output(0)), denseRow(c.Input(0)), 1, c.Input(0).Len())
			},
		})
		registerKernel(opdef.Cast, dispatch.Kernel[opdef.CastParams]{
			Name: platform + "/quantize" + suffix, Platform: platform, Priority: priority, Features: features,
			Types: dispatch.Types{"T": floats, "to": tensor.PackedTypes},
			Run: func(c *dispatch.Call, _ *opdef.CastParams) error {
				return quant.Quantize(queue(c), denseRow(c.Output(0)), denseRow(c.Input(0)), c.Input(0).Len())
			},
		})
	}
	float64s := tensor.SetOf(tensor.F64)
	register("", tensor.FloatTypes&^float64s)
	register("-fp64", float64s, "fp64")
}

func denseRow(o *dispatch.Operand) quant.Rows {
	return quant.Rows{Memory: memoryOf(o), DType: o.DType(), Origin: o.Offset(), Step: 1}
}
