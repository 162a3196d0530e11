package opdef

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// ScatterParams name the axis that the indices of Scatter or PutAlong select on, and say how an update meets what is there.
type ScatterParams struct {
	Axis    int    `attr:"axis"`
	Combine string `attr:"combine,optional"` // "none", "add", "max" or "min"
}

// Both take input, indices and updates. Their guard is that of [Gather].
var (
	Scatter  = updating("Scatter", checkScatter)
	PutAlong = updating("PutAlong", checkPutAlong)
)

func updating(name string, check func(*dispatch.Check, *ScatterParams) error) *dispatch.Op[ScatterParams] {
	return dispatch.Define(dispatch.Definition[ScatterParams]{
		Name:     name,
		Inputs:   slices.Concat(oneInput, of("Index", "indices"), of("T", "updates")),
		Outputs:  oneOutput,
		Types:    withIndices,
		Defaults: ScatterParams{Combine: "none"},
		Check:    check,
		Guard: dispatch.Guard[ScatterParams]{
			Input: "indices", Fault: badIndex,
			Check: func(c *dispatch.Call, indices *dispatch.Operand, p *ScatterParams) error {
				return guardIndices(c, indices, &GatherParams{Axis: p.Axis})
			},
		},
	})
}

// checkUpdate is what Scatter and PutAlong have in common.
func checkUpdate(c *dispatch.Check, p *ScatterParams) error {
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
	return nil
}

func checkPutAlong(c *dispatch.Check, p *ScatterParams) error {
	if err := checkUpdate(c, p); err != nil {
		return err
	}
	if got, want := c.Input(2).Shape(), c.Input(1).Shape(); !slices.Equal(got, want) {
		return fmt.Errorf("updates has shape %v, want that of indices, %v", got, want)
	}
	return indicesAlong(c, p.Axis)
}

func checkScatter(c *dispatch.Check, p *ScatterParams) error {
	if err := checkUpdate(c, p); err != nil {
		return err
	}
	var space [2 * tensor.MaxRank]int
	if got, want := c.Input(2).Shape(), gatheredShape(c, p.Axis, space[:0]); !slices.Equal(got, want) {
		return fmt.Errorf("updates has shape %v, want %v: the input's, %v, with that of indices in place of axis %d",
			got, view.Printable(want), c.Input(0).Shape(), p.Axis)
	}
	return nil
}
