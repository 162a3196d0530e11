package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/elementwise"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	for _, tier := range isa.Built() {
		dispatch.Register(opdef.Arange, dense(kernel(tier, func(c *dispatch.Call, p *opdef.ArangeParams) error {
			elementwise.Arange(tier, c.Output(0).DType(), c.Output(0).Pointer(), p.Length, c.Input(0).Pointer(), c.Input(1).Pointer())
			return nil
		})))
	}
}
