package opdef

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// ArangeParams give the number of elements.
type ArangeParams struct {
	Length int `attr:"length"`
}

// Arange takes start and step, of rank 0.
var Arange = dispatch.Define(dispatch.Definition[ArangeParams]{
	Name: "Arange", Inputs: of("T", "start", "step"), Outputs: oneOutput, Types: dispatch.Types{"T": tensor.RealTypes},
	Check: func(c *dispatch.Check, p *ArangeParams) error {
		switch start, step := c.Input(0), c.Input(1); {
		case start.Rank() != 0 || step.Rank() != 0:
			return fmt.Errorf("start has shape %v and step %v, want rank 0", start.Shape(), step.Shape())
		case p.Length < 0:
			return fmt.Errorf("length is %d, want 0 or more", p.Length)
		}
		c.AddOutput(p.Length)
		return nil
	},
})
