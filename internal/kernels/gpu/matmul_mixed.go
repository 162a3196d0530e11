package gpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// A mixedMultiplier is a kernel for Linear with weights of another dtype than the input's.
type mixedMultiplier struct {
	name     string
	priority int
	types    dispatch.Types
	features []string
	accepts  func(p gemm.Mixed) error // or nil for all that fits; p has no memory
	engine   func(c *dispatch.Call) gemm.Engine
}

func registerMixedProducts(platform string) {
	float64s, weights := tensor.SetOf(tensor.F64), tensor.FloatTypes|tensor.PackedTypes
	// They rank below the kernels for one dtype, which decline only what these do too.
	mixedMultiplier{
		name: "gemm-mixed", priority: priority - 2, engine: mixedEngine,
		types: dispatch.Types{"T": tensor.FloatTypes &^ float64s, "Weight": weights &^ float64s},
	}.register(platform)
	mixedMultiplier{
		name: "gemm-mixed-fp64", priority: priority - 3, engine: mixedEngine,
		types: dispatch.Types{"T": tensor.FloatTypes, "Weight": weights}, features: []string{"fp64"},
	}.register(platform)
	if platform == "cuda" {
		mixedMultiplier{
			name: "gemm-mixed-wgmma", priority: priority - 1, engine: hopperEngine,
			types: dispatch.Types{"T": gpu.HalfTypes, "Weight": weights &^ float64s}, features: []string{gpu.HopperFeature},
			accepts: func(p gemm.Mixed) error { return p.HasRowsForWgmma() },
		}.register(platform)
	}
}

func (m mixedMultiplier) register(platform string) {
	linear := mixedKernel(platform, m, func(c *dispatch.Call, p *opdef.LinearParams) gemm.Mixed {
		return gemm.Mixed{Product: linearProduct(c, p), Int8: p.Precision == "int8"}
	})
	linear.Extensions = []string{opdef.MixedWeight}
	registerKernel(opdef.Linear, linear)
	joined := mixedKernel(platform, m, func(c *dispatch.Call, p *fused.MixedLinearParams) gemm.Mixed {
		return gemm.Mixed{Product: withEpilogue(linearProduct(c, &opdef.LinearParams{}), &p.Epilogue), Int8: p.Precision == "int8"}
	})
	joined.InPlace = []string{"other"}
	registerKernel(fused.MixedLinear, joined)
}

func mixedKernel[P any](platform string, m mixedMultiplier, describe func(*dispatch.Call, *P) gemm.Mixed) dispatch.Kernel[P] {
	return dispatch.Kernel[P]{
		Name: platform + "/" + m.name, Platform: platform, Priority: m.priority, Types: m.types, Features: m.features, Strided: true,
		Accepts: func(c *dispatch.Call, params *P) error {
			if results := c.Output(0).Len(); results == 0 || m.accepts == nil && max(results, c.Input(0).Len()) <= gpu.IndexLimit() {
				return nil
			}
			p := describe(c, params)
			if err := p.Fits(); err != nil || m.accepts == nil {
				return err
			}
			return m.accepts(p)
		},
		Run: func(c *dispatch.Call, params *P) error {
			p := describe(c, params)
			if err := giveMemory(c, &p.Product); err != nil {
				return err
			}
			p.Weight = c.Input(1).DType()
			return m.engine(c).MultiplyMixed(&p)
		},
	}
}

func mixedEngine(c *dispatch.Call) gemm.Engine {
	return productEngine(c, gpu.HalfTypes.Has(c.Input(0).DType()) && gemm.HasAsyncCopies(queue(c)))
}
