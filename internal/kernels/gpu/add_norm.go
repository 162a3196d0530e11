package gpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/internal/gpu/reduce"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
)

var errLongLines = errors.New("a line is too long for one group")

func registerAddNorms(platform string) {
	for _, op := range [...]*dispatch.Op[opdef.NormParams]{fused.AddLayerNorm, fused.AddRMSNorm} {
		registerFloats(op, "T", dispatch.Kernel[opdef.NormParams]{
			Name: platform + "/reduce", Platform: platform, Priority: priority, InPlace: []string{"input", "addend"},
			Accepts: func(c *dispatch.Call, _ *opdef.NormParams) error {
				if scale := c.Input(2); scale.Len() > reduce.LongestAddedLine(scale.DType()) {
					return errLongLines
				}
				return nil
			},
			Run: func(c *dispatch.Call, p *opdef.NormParams) error {
				return addAndNormalize(c, p, op == fused.AddRMSNorm)
			},
		})
	}
}

func addAndNormalize(c *dispatch.Call, p *opdef.NormParams, rms bool) error {
	norm := reduce.Norm{Scale: operand(c.Input(2)), Bias: operand(c.Input(3)), Epsilon: p.Epsilon, RMS: rms}
	dst, src, addend := operand(c.Output(0)), operand(c.Input(0)), operand(c.Input(1))
	var sum gpu.Operand
	if c.NumOutputs() > 1 {
		sum = operand(c.Output(1))
	}
	if done, err := reducer(c).AddNormalize(dst, sum, src, addend, norm); done || err != nil {
		return err
	}
	// The outputs of this run are aligned differently, or the device's groups are small.
	if sum.Memory == nil {
		sum = dst
	}
	var m elementwise.Map
	m.Output(sum)
	m.Input(src)
	m.Input(addend)
	if err := m.Run(queue(c), elementwise.Find("Add", 0), dst.DType, arena(c)); err != nil {
		return err
	}
	return reducer(c).Normalize(dst, sum, norm)
}
