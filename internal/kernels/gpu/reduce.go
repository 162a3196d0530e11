package gpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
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
	registerReduction(platform, opdef.Var, variance)
	registerTruth(platform, opdef.Any, reduce.Max, 0)
	registerTruth(platform, opdef.All, reduce.Min, 1)
	registerGroupNorm(platform)
}

func registerReduction[P any](platform string, op *dispatch.Op[P], run func(*dispatch.Call, *P) error, inPlace ...string) {
	k := dispatch.Kernel[P]{Name: platform + "/reduce", Platform: platform, Priority: priority, Strided: true, InPlace: inPlace, Run: run}
	if name := op.Name(); name == "Sum" || name == "Prod" || name == "CumSum" {
		k.Types = dispatch.Types{"Out": tensor.RealTypes}
	}
	registerWithFP64(op, k, tensor.AllTypes)
}

// registerTruth adds Any or All, which are the greatest and the least of some bools.
func registerTruth(platform string, op *dispatch.Op[opdef.ReduceParams], extreme reduce.Op, ofNothing byte) {
	fold := foldAxes(extreme)
	registerKernel(op, dispatch.Kernel[opdef.ReduceParams]{
		Name: platform + "/reduce", Platform: platform, Priority: priority, Strided: true,
		Run: func(c *dispatch.Call, p *opdef.ReduceParams) error {
			if dst := operand(c.Output(0)); c.Input(0).Len() == 0 {
				return movement.Fill(queue(c), []byte{ofNothing}, dst.Shape, dst.Region)
			}
			return fold(c, p)
		},
	})
}

func variance(c *dispatch.Call, p *opdef.VarParams) error {
	return reducer(c).Var(operand(c.Output(0)), operand(c.Input(0)), &p.Reduced, p.Divisor)
}

func registerGroupNorm(platform string) {
	registerWithFP64(opdef.GroupNorm, dispatch.Kernel[opdef.GroupNormParams]{
		Name: platform + "/reduce", Platform: platform, Priority: priority, InPlace: []string{"input"},
		Accepts: func(c *dispatch.Call, _ *opdef.GroupNormParams) error {
			if numeric.Product(c.Input(0).Shape()[1:]) > gpu.IndexLimit() {
				return errLongLine
			}
			return nil
		},
		Run: func(c *dispatch.Call, p *opdef.GroupNormParams) error {
			norm := reduce.Norm{Scale: operand(c.Input(1)), Bias: operand(c.Input(2)), Epsilon: p.Epsilon}
			return reducer(c).GroupNorm(operand(c.Output(0)), operand(c.Input(0)), norm, p.Groups)
		},
	}, tensor.FloatTypes)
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
