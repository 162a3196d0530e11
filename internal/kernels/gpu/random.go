package gpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/random"
	"github.com/tenon/tenon/ops/opdef"
)

func registerRandom(platform string) {
	registerFill := func(op *dispatch.Op[opdef.RandomParams], fill func(q *gpu.Queue, dst, key gpu.Operand) error) {
		registerFloats(op, "to", dispatch.Kernel[opdef.RandomParams]{
			Name: platform + "/random", Platform: platform, Priority: priority,
			Run: func(c *dispatch.Call, _ *opdef.RandomParams) error {
				return fill(queue(c), operand(c.Output(0)), operand(c.Input(0)))
			},
		})
	}
	registerFill(opdef.Uniform, random.Uniform)
	registerFill(opdef.Normal, random.Normal)
	registerFloats(opdef.Categorical, "T", dispatch.Kernel[opdef.CategoricalParams]{
		Name: platform + "/random", Platform: platform, Priority: priority, ChecksData: true,
		Run: func(c *dispatch.Call, _ *opdef.CategoricalParams) error {
			return random.Categorical(queue(c), operand(c.Output(0)), operand(c.Input(0)), operand(c.Input(1)), arena(c), c.FaultFlag().Driver())
		},
	})
}
