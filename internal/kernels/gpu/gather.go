package gpu

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu/movement"
	copies "github.com/tenon/tenon/internal/kernels/movement"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/ops/opdef"
)

func registerGather(platform string) {
	kernel := func(gather func(q *gpu.Queue, dst, src, indices gpu.Operand, axis int, fault driver.Memory) error) dispatch.Kernel[opdef.GatherParams] {
		return dispatch.Kernel[opdef.GatherParams]{
			Name: platform + "/gather", Platform: platform, Priority: priority, Strided: true, ChecksData: true,
			Run: func(c *dispatch.Call, p *opdef.GatherParams) error {
				return move(c, func(dst, src gpu.Operand) error {
					return gather(queue(c), dst, src, operand(c.Input(1)), p.Axis, c.FaultFlag().Driver())
				})
			},
		}
	}
	registerKernel(opdef.Gather, copies.WithPacked(kernel(movement.Gather)))
	registerKernel(opdef.TakeAlong, kernel(movement.TakeAlong))
}
