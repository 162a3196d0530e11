package gpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/gpu/quant"
	"github.com/tenon/tenon/internal/gpu/reduce"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/tensor"
)

var (
	errNotGemv   = errors.New("the layers have too many rows, or suit another kernel better")
	errNormApart = errors.New("a norm of many rows is a step of its own")
)

func registerLinears(platform string) {
	registerKernel(fused.Linears, dispatch.Kernel[fused.LinearsParams]{
		Name: platform + "/gemv", Platform: platform, Priority: priority, InPlace: []string{"other"},
		Types: dispatch.Types{"T": tensor.FloatTypes &^ tensor.SetOf(tensor.F64)},
		Accepts: func(c *dispatch.Call, p *fused.LinearsParams) error {
			if g := gemvOf(c, p, false); !g.Suits(queue(c)) {
				return errNotGemv
			}
			return nil
		},
		Run: runLinears,
	})
	if platform != "cuda" {
		return
	}
	registerKernel(fused.Linears, dispatch.Kernel[fused.LinearsParams]{
		Name: "cuda/gemm-wgmma", Platform: platform, Priority: priority + 1, InPlace: []string{"other"},
		Types: dispatch.Types{"T": gpu.HalfTypes}, Features: []string{gpu.HopperFeature},
		Accepts: func(c *dispatch.Call, p *fused.LinearsParams) error {
			if c.Input(fused.LinearsScale) != nil {
				return errNormApart
			}
			g := gemvOf(c, p, false)
			return g.Overlaps(queue(c).DeviceInfo())
		},
		Run: func(c *dispatch.Call, p *fused.LinearsParams) error {
			g := gemvOf(c, p, true)
			return hopperEngine(c).MultiplyLayers(&g)
		},
	})
}

// gemvOf describes a call. Unless it is located, that leaves out where the operands lie, which may change from run to run.
func gemvOf(c *dispatch.Call, p *fused.LinearsParams, located bool) gemm.Gemv {
	rows := func(o *dispatch.Operand) quant.Rows {
		if o == nil {
			return quant.Rows{}
		}
		r := quant.Rows{DType: o.DType(), Line: o.Shape()[o.Rank()-1] / o.DType().BlockLen(), Step: 1}
		if located {
			r.Memory, r.Origin = memoryOf(o), o.Offset()
		}
		return r
	}
	g := gemm.Gemv{
		X: rows(c.Input(fused.LinearsInput)), Scale: rows(c.Input(fused.LinearsScale)), Epsilon: p.Epsilon,
		Count: p.Layers, Combine: p.Combine, Gated: p.Gated, Int8: p.Int8, Constant: p.Constant,
	}
	g.K = g.X.Line
	g.M = c.Input(fused.LinearsInput).Len() / g.K
	if other := c.Input(fused.LinearsOther); other != nil && located {
		g.Other, g.OtherShift = memoryOf(other), other.Offset()-c.Output(0).Offset()
	}
	for i := range p.Layers {
		weight, l := c.Input(fused.FirstLayer+2*i), &g.Layers[i]
		*l = gemm.Layer{
			N: weight.Shape()[0], Weights: rows(weight), Bias: rows(c.Input(fused.FirstLayer + 2*i + 1)),
			Activation: gpu.ActivationNamed(p.Activations[i]),
		}
		if i < c.NumOutputs() {
			l.Out = rows(c.Output(i))
		}
	}
	return g
}

func runLinears(c *dispatch.Call, p *fused.LinearsParams) error {
	g := gemvOf(c, p, true)
	if done, err := g.Run(queue(c)); done || err != nil {
		return err
	}
	// The operands of this run are aligned differently, or the device's groups are small.
	if x := c.Input(fused.LinearsInput); g.Scale.Memory != nil {
		normed, err := c.Scratch(x.DType(), x.Shape()...)
		if err != nil {
			return err
		}
		norm := reduce.Norm{Scale: operand(c.Input(fused.LinearsScale)), Epsilon: p.Epsilon, RMS: true}
		if err := reducer(c).Normalize(operand(normed), operand(x), norm); err != nil {
			return err
		}
		g.X.Memory, g.X.Origin = memoryOf(normed), normed.Offset()
	}
	return mixedEngine(c).MultiplyLayers(&g)
}
