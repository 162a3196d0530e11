package gpu

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// A multiplier is a kernel for both MatMul and Linear.
type multiplier struct {
	name     string
	priority int
	types    tensor.TypeSet
	features []string
	accepts  func(c *dispatch.Call, p gemm.Product) error // or nil for all that fits; p has no memory
	combines bool                                         // it can apply a plan's epilogue
	run      func(c *dispatch.Call, p gemm.Product) error
}

func registerProducts(platform string) {
	float64s := tensor.SetOf(tensor.F64)
	own := func(name string, priority int, types tensor.TypeSet, tensorCores bool, features ...string) {
		multiplier{
			name: name, priority: priority, types: types, features: features, combines: true,
			run: func(c *dispatch.Call, p gemm.Product) error { return productEngine(c, tensorCores).Multiply(&p) },
		}.register(platform)
	}
	own("gemm", priority, gemm.Types&^float64s, false)
	own("gemm-fp64", priority, float64s, false, "fp64")
	registerMultiplier(platform, multiplier{
		name: "gemm-int8", priority: priority,
		run: func(c *dispatch.Call, p gemm.Product) error { return productEngine(c, false).MultiplyInt8(&p) },
	}, opdef.MatMul, tensor.SetOf(tensor.I8), matMulProduct)
	if platform == "cuda" {
		own("gemm-mma", priority+1, gpu.HalfTypes, true, "sm_80")
		// It ranks above a library, which is no faster, takes a second to load, and cannot be fused.
		multiplier{
			name: "gemm-wgmma", priority: libraryPriority + 1, types: gpu.HalfTypes, features: []string{gpu.HopperFeature}, combines: true,
			accepts: func(c *dispatch.Call, p gemm.Product) error { return p.SuitsWgmma(queue(c).DeviceInfo()) },
			run:     func(c *dispatch.Call, p gemm.Product) error { return hopperEngine(c).Multiply(&p) },
		}.register(platform)
	}
}

func (m multiplier) register(platform string) {
	registerMultiplier(platform, m, opdef.MatMul, m.types, matMulProduct)
	registerMultiplier(platform, m, opdef.Linear, m.types&tensor.FloatTypes, linearProduct)
	if m.combines {
		registerMultiplier(platform, m, fused.MatMul, m.types&tensor.FloatTypes, func(c *dispatch.Call, p *fused.MatMulParams) gemm.Product {
			return withEpilogue(matMulProduct(c, nil), &p.Epilogue)
		}, "other")
		registerMultiplier(platform, m, fused.Linear, m.types&tensor.FloatTypes, func(c *dispatch.Call, e *fused.Epilogue) gemm.Product {
			return withEpilogue(linearProduct(c, &opdef.LinearParams{}), e)
		}, "other")
	}
}

func withEpilogue(p gemm.Product, e *fused.Epilogue) gemm.Product {
	p.Activation, p.Combine = gpu.ActivationNamed(e.Activation), e.Combine
	return p
}

// otherOf returns the other input of a fused product, and its offset less the output's.
// One with other strides than the output is first copied there.
func otherOf(c *dispatch.Call) (_ driver.Memory, shift int, err error) {
	if c.NumInputs() <= fused.Other || c.Input(fused.Other) == nil {
		return nil, 0, nil
	}
	other, out := c.Input(fused.Other), c.Output(0)
	if !fused.SameStrides(other, out) {
		return memoryOf(out), 0, movement.Copy(queue(c), out.DType().Size(), out.Shape(), operand(out).Region, operand(other).Region)
	}
	return memoryOf(other), other.Offset() - out.Offset(), nil
}

func registerMultiplier[P any](platform string, m multiplier, op *dispatch.Op[P], types tensor.TypeSet,
	describe func(*dispatch.Call, *P) gemm.Product, inPlace ...string,
) {
	variables := dispatch.Types{"T": types}
	if types.Has(tensor.I8) {
		variables["Out"] = tensor.SetOf(tensor.I32)
	}
	registerKernel(op, dispatch.Kernel[P]{
		Name: platform + "/" + m.name, Platform: platform, Priority: m.priority,
		Types: variables, Features: m.features, Strided: true, InPlace: inPlace,
		Accepts: func(c *dispatch.Call, params *P) error {
			// Describing a product is a good part of a small call's time.
			results := c.Output(0).Len()
			if results == 0 || m.accepts == nil && max(results, c.Input(0).Len()) <= gpu.IndexLimit() {
				return nil
			}
			p := describe(c, params)
			if err := p.Fits(); err != nil || m.accepts == nil {
				return err
			}
			return m.accepts(c, p)
		},
		Run: func(c *dispatch.Call, params *P) error {
			p := describe(c, params)
			if err := giveMemory(c, &p); err != nil {
				return err
			}
			return m.run(c, p)
		},
	})
}

// giveMemory completes the description of a call's product.
func giveMemory(c *dispatch.Call, p *gemm.Product) (err error) {
	for i, o := range [...]*dispatch.Operand{gemm.Out: c.Output(0), gemm.A: c.Input(0), gemm.B: c.Input(1)} {
		p.Matrices[i].Memory = memoryOf(o)
	}
	if c.NumInputs() > 2 {
		p.Bias.Memory = memoryOf(c.Input(2))
	}
	p.Other, p.OtherShift, err = otherOf(c)
	return err
}

func productEngine(c *dispatch.Call, tensorCores bool) gemm.Engine {
	return gemm.Engine{Queue: queue(c), Scratch: arena(c), TensorCores: tensorCores}
}

func hopperEngine(c *dispatch.Call) gemm.Engine {
	e := productEngine(c, true)
	e.Hopper = true
	return e
}

func matMulProduct(c *dispatch.Call, _ *opdef.MatMulParams) gemm.Product {
	return productOf(c, c.Input(1).Rank()-1, max(c.Input(1).Rank()-2, 0))
}

func linearProduct(c *dispatch.Call, params *opdef.LinearParams) gemm.Product {
	p := productOf(c, 0, 1)
	p.Activation = gpu.ActivationNamed(params.Activation)
	if bias := c.Input(2); bias != nil {
		p.HasBias, p.BiasOrigin, p.Bias.Step = true, bias.Offset(), bias.Strides()[0]
	}
	return p
}

// productOf multiplies the first input by the second, which has n and k on the given axes. A vector has only k.
func productOf(c *dispatch.Call, axisN, axisK int) gemm.Product {
	out, a, b := c.Output(0), c.Input(0), c.Input(1)
	p := gemm.Product{DType: out.DType(), M: 1, N: 1, K: b.Shape()[axisK]}
	p.Matrices[gemm.A].Step, p.Matrices[gemm.B].Step = a.Strides()[a.Rank()-1], b.Strides()[axisK]
	batchRank := out.Rank()
	if b.Rank() > 1 {
		batchRank--
		p.N, p.Matrices[gemm.B].Line, p.Matrices[gemm.Out].Step = b.Shape()[axisN], b.Strides()[axisN], out.Strides()[batchRank]
	}
	if axisM := a.Rank() - 2; axisM >= 0 {
		batchRank--
		p.M, p.Matrices[gemm.A].Line, p.Matrices[gemm.Out].Line = a.Shape()[axisM], a.Strides()[axisM], out.Strides()[batchRank]
	}
	p.Batch.Reset(out.Shape()[:batchRank])
	p.Batch.Add(out.Shape()[:batchRank], out.Strides()[:batchRank], out.Offset())
	for _, factor := range [...]*dispatch.Operand{a, b} {
		rank := max(factor.Rank()-2, 0)
		p.Batch.Add(factor.Shape()[:rank], factor.Strides()[:rank], factor.Offset())
	}
	p.Simplify()
	return p
}
