package gpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu/rope"
	"github.com/tenon/tenon/ops/opdef"
)

var errHugeToken = errors.New("it counts the elements of a token's heads in 30 bits")

func registerRoPE(platform string) {
	registerFloats(opdef.RoPE, "T", dispatch.Kernel[opdef.RoPEParams]{
		Name: platform + "/rope", Platform: platform, Priority: priority, Strided: true, InPlace: []string{"input"},
		Accepts: func(c *dispatch.Call, _ *opdef.RoPEParams) error {
			if numeric.Product(c.Input(0).Shape()[c.Input(1).Rank():]) >= rope.MaxToken {
				return errHugeToken
			}
			return nil
		},
		Run: func(c *dispatch.Call, p *opdef.RoPEParams) error {
			return rope.Rotate(queue(c), operand(c.Output(0)), operand(c.Input(0)), operand(c.Input(1)), operand(c.Input(2)), p.Interleaved)
		},
	})
}
