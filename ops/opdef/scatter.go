package opdef

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// ScatterParams name the axis that the indices of Scatter select on, and say how an update meets what is there.
type ScatterParams struct {
	Axis    int    `attr:"axis"`
	Combine string `attr:"combine,optional"` // "none", "add", "max" or "min"
}

// Scatter takes input, indices and updates. Its guard is that of [Gather].
var Scatter = dispatch.Define(dispatch.Definition[ScatterParams]{
	Name:     "Scatter",
	Inputs:   slices.Concat(oneInput, of("Index", "indices"), of("T", "updates")),
	Outputs:  oneOutput,
	Types:    withIndices,
	Defaults: ScatterParams{Combine: "none"},
	Check:    checkScatter,
	Guard: dispatch.Guard[ScatterParams]{
		Input: "indices", Fault: badIndex,
		Check: func(c *dispatch.Call, indices *dispatch.Operand, p *ScatterParams) error {
			return guardIndices(c, indices, &GatherParams{Axis: p.Axis})
		},
	},
})

func checkScatter(c *dispatch.Check, p *ScatterParams) error {
	if err := alongAxis(c, &p.Axis); err != nil {
		return err
	}
	switch dt := c.Input(0).DType(); p.Combine {
	case "none":
	case "add", "max", "min":
		if !tensor.RealTypes.Has(dt) {
			return fmt.Errorf("combine is %q and the input is %v, want an integer or float dtype", p.Combine, dt)
		}
	default:
		return fmt.Errorf(`combine is %q, want "none", "add", "max" or "min"`, p.Combine)
	}
	var space [2 * tensor.MaxRank]int
	if got, want := c.Input(2).Shape(), gatheredShape(c, p.Axis, space[:0]); !slices.Equal(got, want) {
		return fmt.Errorf("updates has shape %v, want %v: the input's, %v, with that of indices in place of axis %d",
			got, view.Printable(want), c.Input(0).Shape(), p.Axis)
	}
	return nil
}
