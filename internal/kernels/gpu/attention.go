package gpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu/attention"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func registerAttention(platform string) {
	register := func(suffix string, types tensor.TypeSet, tensorCores bool, features ...string) {
		k := dispatch.Kernel[opdef.AttentionParams]{
			Name: platform + "/attention" + suffix, Platform: platform, Priority: priority, Types: dispatch.Types{"T": types},
			Features: features, Strided: true, Accepts: acceptAttention, Run: attend(tensorCores),
		}
		if tensorCores {
			k.Priority++
		}
		registerKernel(opdef.Attention, k)
	}
	register("", tensor.SetOf(tensor.F16, tensor.BF16, tensor.F32), false)
	register("-fp64", tensor.SetOf(tensor.F64), false, "fp64")
	if platform == "cuda" {
		register("-mma", tensor.SetOf(tensor.F16, tensor.BF16), true, "sm_80")
	}
}

var errHugeAttention = errors.New("it counts queries, keys and the elements of a head in 30 bits")

func acceptAttention(c *dispatch.Call, _ *opdef.AttentionParams) error {
	q, v := c.Input(0).Shape(), c.Input(2).Shape()
	if max(q[0]*q[1]*q[2], q[3], v[2], v[3]) >= attention.MaxCount {
		return errHugeAttention
	}
	return nil
}

func attend(tensorCores bool) func(*dispatch.Call, *opdef.AttentionParams) error {
	return func(c *dispatch.Call, p *opdef.AttentionParams) error {
		engine := attention.Engine{Queue: queue(c), Scratch: arena(c), TensorCores: tensorCores}
		return engine.Attend(&attention.Call{
			Out: operand(c.Output(0)), Q: operand(c.Input(0)), K: operand(c.Input(1)), V: operand(c.Input(2)),
			Mask: operand(c.Input(3)), Scale: p.Scale, Causal: p.Causal,
		})
	}
}
