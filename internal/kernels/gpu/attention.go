package gpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/attention"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func registerAttention(platform string) {
	registerPagedAttention(platform)
	register := func(suffix string, rank int, types tensor.TypeSet, engine attention.Engine, features ...string) {
		registerKernel(opdef.Attention, dispatch.Kernel[opdef.AttentionParams]{
			Name: platform + "/attention" + suffix, Platform: platform, Priority: priority + rank, Types: dispatch.Types{"T": types},
			Features: features, Strided: true, Accepts: acceptAttention, Run: attend(engine),
		})
	}
	register("", 0, tensor.SetOf(tensor.F16, tensor.BF16, tensor.F32), attention.Engine{})
	register("-fp64", 0, tensor.SetOf(tensor.F64), attention.Engine{}, "fp64")
	if platform == "cuda" {
		register("-mma", 1, gpu.HalfTypes, attention.Engine{TensorCores: true}, "sm_80")
		register("-hopper", 2, gpu.HalfTypes, attention.Engine{TensorCores: true, Hopper: true}, gpu.HopperFeature)
	}
}

func registerPagedAttention(platform string) {
	register := func(suffix string, rank int, types tensor.TypeSet, engine attention.Engine, features ...string) {
		registerKernel(opdef.PagedAttention, dispatch.Kernel[opdef.AttentionParams]{
			Name: platform + "/paged-attention" + suffix, Platform: platform, Priority: priority + rank,
			Types: dispatch.Types{"T": types, "KV": types}, Features: features, Strided: true, ChecksData: true,
			Accepts: acceptPaged(types.Has(tensor.F64)), Run: attendPaged(engine),
		})
	}
	register("-fp64", -1, tensor.FloatTypes, attention.Engine{}, "fp64")
	register("", 0, tensor.SetOf(tensor.F16, tensor.BF16, tensor.F32), attention.Engine{})
	if platform == "cuda" {
		register("-mma", 1, gpu.HalfTypes, attention.Engine{TensorCores: true}, "sm_80")
		register("-hopper", 2, gpu.HalfTypes, attention.Engine{TensorCores: true, Hopper: true}, gpu.HopperFeature)
	}
}

var errDeepHeads = errors.New("heads so large need float64")

func acceptPaged(hasFloat64 bool) func(*dispatch.Call, *opdef.AttentionParams) error {
	return func(c *dispatch.Call, _ *opdef.AttentionParams) error {
		q, v, pages := c.Input(0).Shape(), c.Input(2).Shape(), c.Input(3).Shape()
		switch {
		case max(float64(q[0]+pages[0])*float64(q[1]), float64(max(pages[1], 1))*float64(v[1]), float64(max(q[2], v[0], v[3]))) >= attention.MaxCount:
			return errHugeAttention
		case !hasFloat64 && attention.NeedsFloat64(c.Input(0).DType(), c.Input(1).DType(), q[2]):
			return errDeepHeads
		}
		return nil
	}
}

func attendPaged(settings attention.Engine) func(*dispatch.Call, *opdef.AttentionParams) error {
	return func(c *dispatch.Call, p *opdef.AttentionParams) error {
		engine := settings
		engine.Queue, engine.Scratch = queue(c), arena(c)
		return engine.AttendPaged(&attention.PagedCall{
			Out: operand(c.Output(0)), Q: operand(c.Input(0)), K: operand(c.Input(1)), V: operand(c.Input(2)),
			Pages: operand(c.Input(3)), Starts: operand(c.Input(4)), Lengths: operand(c.Input(5)),
			Fault: c.FaultFlag().Driver(), Scale: p.Scale, Causal: p.Causal,
		})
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

func attend(settings attention.Engine) func(*dispatch.Call, *opdef.AttentionParams) error {
	return func(c *dispatch.Call, p *opdef.AttentionParams) error {
		engine := settings
		engine.Queue, engine.Scratch = queue(c), arena(c)
		return engine.Attend(&attention.Call{
			Out: operand(c.Output(0)), Q: operand(c.Input(0)), K: operand(c.Input(1)), V: operand(c.Input(2)),
			Mask: operand(c.Input(3)), Scale: p.Scale, Causal: p.Causal,
		})
	}
}
