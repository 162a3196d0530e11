package cpu

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// Each matrix unit for bfloat16 has its tier's kernels again, with its microkernel for the shapes that gain by it.
func init() {
	for unit := range isa.Unit(isa.UnitCount) {
		kernels := matrix.For(unit)
		if kernels == nil || !unit.Built() {
			continue
		}
		x, s := multiplier{unit.Tier(), kernels}, convKernels{unit.Tier(), kernels}
		dispatch.Register(opdef.MatMul, ofBF16(unit, x.matMul))
		dispatch.Register(opdef.Linear, ofBF16(unit, x.linear))
		dispatch.Register(fused.MatMul, combining(ofBF16(unit, x.fusedMatMul)))
		dispatch.Register(fused.Linear, combining(ofBF16(unit, x.fusedLinear)))
		dispatch.Register(opdef.Conv2D, ofBF16(unit, s.conv2D))
		dispatch.Register(fused.Conv2D, s.packing(ofBF16(unit, s.fusedConv2D)))
		dispatch.Register(opdef.Attention, ofBF16(unit, func(c *dispatch.Call, p *opdef.AttentionParams) error {
			attend(unit.Tier(), kernels, c, p)
			return nil
		}))
		dispatch.Register(opdef.PagedAttention, ofBF16(unit, func(c *dispatch.Call, p *opdef.AttentionParams) error {
			problem := pagedProblem(unit.Tier(), c, p)
			problem.Unit = kernels
			problem.Run()
			return nil
		}))
	}
}

func ofBF16[P any](unit isa.Unit, run func(*dispatch.Call, *P) error) dispatch.Kernel[P] {
	k := unitKernel(unit, nil, run)
	if unit == isa.AVX512BF16 && cpuid.CPU.VendorID == cpuid.Intel { // on Emerald Rapids it has half the rate of float32
		k.Priority = targets[unit.Tier()].Priority - 1
	}
	k.Types = dispatch.Types{"T": tensor.SetOf(tensor.BF16)}
	return k
}
