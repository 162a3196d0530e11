package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/kernels/movement"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	for _, tier := range isa.Built() {
		engine := movement.Engine{Tier: tier}
		engine.Register(targets[tier])
		dispatch.Register(opdef.Slice, movement.WithPacked(kernel(tier, engine.Slice)))
	}
}
