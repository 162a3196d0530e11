package gpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// registerMixedProducts adds Linear for weights of another dtype than the input's.
func registerMixedProducts(platform string) {
	float64s, weights := tensor.SetOf(tensor.F64), tensor.FloatTypes|tensor.PackedTypes
	register := func(name string, priority int, types dispatch.Types, features ...string) {
		linear := mixedKernel(platform, name, priority, types, features, func(c *dispatch.Call, p *opdef.LinearParams) gemm.Mixed {
			return gemm.Mixed{Product: linearProduct(c, p), Int8: p.Precision == "int8"}
		})
		linear.Extensions = []string{opdef.MixedWeight}
		registerKernel(opdef.Linear, linear)
		joined := mixedKernel(platform, name, priority, types, features, func(c *dispatch.Call, p *fused.MixedLinearParams) gemm.Mixed {
			return gemm.Mixed{Product: withEpilogue(linearProduct(c, &opdef.LinearParams{}), &p.Epilogue), Int8: p.Precision == "int8"}
		})
		joined.InPlace = []string{"other"}
		registerKernel(fused.MixedLinear, joined)
	}
	// They rank below the kernels for one dtype, which decline only what these do too.
	register("gemm-mixed", priority-1, dispatch.Types{"T": tensor.FloatTypes &^ float64s, "Weight": weights &^ float64s})
	register("gemm-mixed-fp64", priority-2, dispatch.Types{"T": tensor.FloatTypes, "Weight": weights}, "fp64")
}

func mixedKernel[P any](platform, name string, priority int, types dispatch.Types, features []string,
	describe func(*dispatch.Call, *P) gemm.Mixed,
) dispatch.Kernel[P] {
	return dispatch.Kernel[P]{
		Name: platform + "/" + name, Platform: platform, Priority: priority, Types: types, Features: features, Strided: true,
		Accepts: func(c *dispatch.Call, params *P) error {
			if results := c.Output(0).Len(); results == 0 || max(results, c.Input(0).Len()) <= gpu.IndexLimit() {
				return nil
			}
			p := describe(c, params)
			return p.Fits()
		},
		Run: func(c *dispatch.Call, params *P) error {
			p := describe(c, params)
			if err := giveMemory(c, &p.Product); err != nil {
				return err
			}
			p.Weight = c.Input(1).DType()
			return mixedEngine(c, p.DType).MultiplyMixed(&p)
		},
	}
}

func mixedEngine(c *dispatch.Call, dt tensor.DType) gemm.Engine {
	return productEngine(c, gpu.HalfTypes.Has(dt) && gemm.HasAsyncCopies(queue(c)))
}
