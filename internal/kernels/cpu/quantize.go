package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/elementwise"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// One kernel serves every tier, since the rounding is done in Go.
func init() {
	k := kernel(isa.Generic, func(c *dispatch.Call, p *opdef.CastParams) error {
		x, y := c.Input(0), c.Output(0)
		q := elementwise.Quantization{Tier: isa.Best(), To: p.To, From: x.DType(), Dst: y.Pointer(), Src: x.Pointer()}
		q.Run(y.Shape(), y.Strides(), x.Strides())
		return nil
	})
	k.Name, k.Types = "cpu/quantize", dispatch.Types{"T": tensor.FloatTypes, "to": tensor.PackedTypes}
	dispatch.Register(opdef.Cast, k)
}
