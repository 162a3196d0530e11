package opdef

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// AttentionParams shape the scores.
type AttentionParams struct {
	Causal bool    `attr:"causal,optional"` // query i sees the keys up to i + Sk - Sq
	Scale  float64 `attr:"scale,optional"`  // 1/√D unless the caller gave one
}

// unsetScale is the bits of a NaN that no arithmetic gives.
const unsetScale = 0x7ff8_7e20_7e20_0001

// Attention takes q [B,H,Sq,D], k [B,Hk,Sk,D], v [B,Hk,Sk,Dv] and an optional mask, of bool or of T,
// which broadcasts to [B,H,Sq,Sk]. Without one, the type variable Mask is bool. Sk and D can be 0.
var Attention = dispatch.Define(dispatch.Definition[AttentionParams]{
	Name:     "Attention",
	Inputs:   append(of("T", "q", "k", "v"), dispatch.Argument{Name: "mask", Type: "Mask", Optional: true}),
	Outputs:  oneOutput,
	Types:    dispatch.Types{"T": tensor.FloatTypes, "Mask": tensor.FloatTypes | boolType},
	Defaults: AttentionParams{Scale: math.Float64frombits(unsetScale)},
	Check:    checkAttention,
})

func checkAttention(c *dispatch.Check, p *AttentionParams) error {
	q, k, v := c.Input(0).Shape(), c.Input(1).Shape(), c.Input(2).Shape()
	if len(q) != 4 || len(k) != 4 || k[0] != q[0] || k[3] != q[3] || !matchExcept(3, k, v) {
		return fmt.Errorf("q has shape %v, k %v and v %v, want [B, H, Sq, D], [B, Hk, Sk, D] and [B, Hk, Sk, Dv]", q, k, v)
	}
	if err := checkHeads(q[1], k[1]); err != nil {
		return err
	}
	if mask := c.Input(3); mask != nil {
		if dt := c.Input(0).DType(); mask.DType() != tensor.Bool && mask.DType() != dt {
			return fmt.Errorf("mask is %v, want bool or %v as q is", mask.DType(), dt)
		}
		scores := [...]int{q[0], q[1], q[2], k[2]}
		for axis, want := range scores {
			if dim := fromEnd(mask.Shape(), len(scores)-axis); mask.Rank() > len(scores) || dim != 1 && dim != want {
				return fmt.Errorf("mask has shape %v, want one that broadcasts to %v", mask.Shape(), scores)
			}
		}
	}
	p.defaultScale(q[3])
	c.AddOutput(q[0], q[1], q[2], v[3])
	return nil
}

func checkHeads(heads, keyHeads int) error {
	if heads != keyHeads && (keyHeads == 0 || heads%keyHeads != 0) {
		return fmt.Errorf("q has %d heads, want a multiple of the %d of k", heads, keyHeads)
	}
	return nil
}

func (p *AttentionParams) defaultScale(depth int) {
	if math.Float64bits(p.Scale) == unsetScale {
		p.Scale = 1 / math.Sqrt(float64(max(depth, 1)))
	}
}
