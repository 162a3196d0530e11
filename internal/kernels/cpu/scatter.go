package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/cpu/movement/scatter"
	"github.com/tenon/tenon/internal/kernels/movement"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	for _, tier := range isa.Built() {
		for op, along := range map[*dispatch.Op[opdef.ScatterParams]]bool{opdef.Scatter: false, opdef.PutAlong: true} {
			k := withScratch(tier, func(c *dispatch.Call, p *opdef.ScatterParams) error { return indexer(tier).scatter(c, p, along) })
			k.ChecksData, k.InPlace = true, []string{"input"}
			dispatch.Register(op, k)
		}
	}
}

func (x indexer) scatter(c *dispatch.Call, p *opdef.ScatterParams, along bool) error {
	var s loop.Scatter
	indices, updates, err := movement.Engine{Tier: isa.Tier(x)}.StartScatter(c, p, along, &s)
	if err != nil || s.Count == 0 {
		return err
	}
	if !scatter.Run(isa.Tier(x), updates.DType(), &s, c.Output(0).Pointer(), updates.Pointer(), indices.Pointer()) {
		return errBadIndex
	}
	return nil
}
