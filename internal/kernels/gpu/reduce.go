package gpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu/reduce"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// registerReductions adds the ops that work along axes.
func registerReductions(platform string) {
	registerReduction(platform, opdef.Sum, foldAxes(reduce.Sum))
	registerReduction(platform, opdef.Mean, foldAxes(reduce.Mean))
	registerReduction(platform, opdef.Prod, foldAxes(reduce.Prod))
	registerReduction(platform, opdef.Max, foldAxes(reduce.Max))
	registerReduction(platform, opdef.Min, foldAxes(reduce.Min))
	registerReduction(platform, opdef.ArgMax, foldAxis(reduce.ArgMax))
	registerReduction(platform, opdef.ArgMin, foldAxis(reduce.ArgMin))
	registerReduction(platform, opdef.TopK, topK)
	registerReduction(platform, opdef.CumSum, cumSum, "input")
	registerReduction(platform, opdef.Softmax, softmax(false), "input")
	registerReduction(platform, opdef.LogSoftmax, softmax(true), "input")
	registerReduction(platform, opdef.LayerNorm, normalize(false), "input")
	registerReduction(platform, opdef.RMSNorm, normalize(true), "input")
}

// registerReduction gives float64 a kernel of its own, so that a device without it can say why it falls back.
func registerReduction[P any](platform string, op *dispatch.Op[P], run func(*dispatch.Call, *P) error, inPlace ...string) {
	float64s := tensor.SetOf(tensor.F64)
	k := dispatch.Kernel[P]{
		Name: platform + "/reduce", Platform: platform, Priority: priority,
		Types: dispatch.Types{"T": tensor.RealTypes &^ float64s}, Strided: true, InPlace: inPlace, Run: run,
	}
	if name := op.Name(); name == "Sum" || name == "Prod" || name == "CumSum" {
		k.Types = dispatch.Types{"T": k.Types["T"] | tensor.SetOf(tensor.Bool), "Out": tensor.RealTypes}
	}
	registerKernel(op, k)
	k.Name, k.Types, k.Features = k.Name+"-fp64", dispatch.Types{"T": float64s}, []string{"fp64"}
	registerKernel(op, k)
}

func foldAxes(op reduce.Op) func(*dispatch.Call, *opdef.ReduceParams) error {
	return func(c *dispatch.Call, p *opdef.ReduceParams) error {
		return reducer(c).Fold(op, operand(c.Output(0)), operand(c.Input(0)), &p.Reduced)
	}
}

func foldAxis(op reduce.Op) func(*dispatch.Call, *opdef.ArgParams) error {
	return func(c *dispatch.Call, p *opdef.ArgParams) error {
		var reduced [tensor.MaxRank]bool
		reduced[p.Axis] = true
		return reducer(c).Fold(op, operand(c.Output(0)), operand(c.Input(0)), &reduced)
	}
}

func topK(c *dispatch.Call, p *opdef.TopKParams) error {
	return reducer(c).TopK(operand(c.Output(0)), operand(c.Output(1)), operand(c.Input(0)), p.Axis)
}

func cumSum(c *dispatch.Call, p *opdef.CumSumParams) error {
	return reducer(c).CumSum(operand(c.Output(0)), operand(c.Input(0)), p.Axis)
}

func softmax(logarithm bool) func(*dispatch.Call, *opdef.SoftmaxParams) error {
	return func(c *dispatch.Call, p *opdef.SoftmaxParams) error {
		return reducer(c).Softmax(operand(c.Output(0)), operand(c.Input(0)), p.Axis, logarithm)
	}
}

func normalize(rms bool) func(*dispatch.Call, *opdef.NormParams) error {
	return func(c *dispatch.Call, p *opdef.NormParams) error {
		norm := reduce.Norm{Scale: operand(c.Input(1)), Epsilon: p.Epsilon, RMS: rms}
		if c.NumInputs() > 2 && c.Input(2) != nil {
			norm.Bias = operand(c.Input(2))
		}
		return reducer(c).Normalize(operand(c.Output(0)), operand(c.Input(0)), norm)
	}
}

func reducer(c *dispatch.Call) reduce.Engine {
	return reduce.Engine{Queue: queue(c), Scratch: arena(c)}
}
