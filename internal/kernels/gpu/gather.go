package gpu

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu/movement"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/ops/opdef"
)

func registerGather(platform string) {
	register := func(op *dispatch.Op[opdef.GatherParams], gather func(q *gpu.Queue, dst, src, indices gpu.Operand, axis int, fault driver.Memory) error) {
		registerKernel(op, dispatch.Kernel[opdef.GatherParams]{
			Name: platform + "/gather", Platform: platform, Priority: priority, Strided: true, ChecksData: true,
			Run: func(c *dispatch.Call, p *opdef.GatherParams) error {
				return gather(queue(c), operand(c.Output(0)), operand(c.Input(0)), operand(c.Input(1)), p.Axis, c.FaultFlag().Driver())
			},
		})
	}
	register(opdef.Gather, movement.Gather)
	register(opdef.TakeAlong, movement.TakeAlong)
}
