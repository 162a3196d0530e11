package cpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/random"
	"github.com/tenon/tenon/ops/opdef"
)

var errNothingToDraw = errors.New("the greatest value in a row of logits is not finite")

func init() {
	for _, tier := range isa.Built() {
		source := func(key, floats *dispatch.Operand) random.Source {
			return random.Source{Tier: tier, Key: [2]uint64(dispatch.Data[uint64](key)), DType: floats.DType(), Data: floats.Pointer(), Len: floats.Len()}
		}
		for _, op := range [...]*dispatch.Op[opdef.RandomParams]{opdef.Uniform, opdef.Normal} {
			k := kernel(tier, func(c *dispatch.Call, _ *opdef.RandomParams) error {
				s := source(c.Input(0), c.Output(0))
				s.Fill(op == opdef.Normal)
				return nil
			})
			k.Strided = false
			dispatch.Register(op, k)
		}
		k := kernel(tier, func(c *dispatch.Call, _ *opdef.CategoricalParams) error {
			if s := source(c.Input(1), c.Input(0)); !s.Draw(dispatch.Data[int64](c.Output(0))) {
				return errNothingToDraw
			}
			return nil
		})
		k.Strided, k.ChecksData = false, true
		dispatch.Register(opdef.Categorical, k)
	}
}
