package opdef

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/cpu/elementwise"
	"github.com/tenon/tenon/tensor"
)

// GatherParams name the axis that the indices of Gather or TakeAlong select on.
type GatherParams struct {
	Axis int `attr:"axis"`
}

// Both take input and indices. Their guard keeps every index in [-dim, dim), so a kernel still meets negative ones.
var (
	Gather    = indexing("Gather", movableWithIndices, checkGather)
	TakeAlong = indexing("TakeAlong", withIndices, checkTakeAlong)
)

const badIndex = "indices holds an index outside the axis"

func indexing(name string, types dispatch.Types, check func(*dispatch.Check, *GatherParams) error) *dispatch.Op[GatherParams] {
	return dispatch.Define(dispatch.Definition[GatherParams]{
		Name:    name,
		Inputs:  append(of("T", "input"), of("Index", "indices")...),
		Outputs: oneOutput,
		Types:   types,
		Check:   check,
		Guard:   dispatch.Guard[GatherParams]{Input: "indices", Check: guardIndices, Fault: badIndex},
	})
}

func checkGather(c *dispatch.Check, p *GatherParams) error {
	if err := resolveAxis(c, &p.Axis); err != nil {
		return err
	}
	if input := c.Input(0); tensor.BlockTypes.Has(input.DType()) && p.Axis == input.Rank()-1 {
		return errSplitsBlock(input, fmt.Sprint("indexing axis ", p.Axis))
	}
	var space [2 * tensor.MaxRank]int
	c.AddOutput(gatheredShape(c, p.Axis, space[:0])...)
	return nil
}

// gatheredShape appends to shape that of the input, with that of the indices in place of an axis.
func gatheredShape(c *dispatch.Check, axis int, shape []int) []int {
	from := c.Input(0).Shape()
	shape = append(shape, from[:axis]...)
	shape = append(shape, c.Input(1).Shape()...)
	return append(shape, from[axis+1:]...)
}

func checkTakeAlong(c *dispatch.Check, p *GatherParams) error {
	if err := resolveAxis(c, &p.Axis); err != nil {
		return err
	}
	if err := indicesAlong(c, p.Axis); err != nil {
		return err
	}
	c.AddOutput(c.Input(1).Shape()...)
	return nil
}

// indicesAlong checks that the indices have a line for each of the input's.
func indicesAlong(c *dispatch.Check, axis int) error {
	if from, indices := c.Input(0).Shape(), c.Input(1).Shape(); !matchExcept(axis, from, indices) {
		return fmt.Errorf("indices has shape %v, want the input's, %v, except on axis %d", indices, from, axis)
	}
	return nil
}

func guardIndices(c *dispatch.Call, indices *dispatch.Operand, p *GatherParams) error {
	shape := c.Input(0).Shape()
	dim := shape[p.Axis]
	if bad, found := integers(indices, new(elementwise.Integers)).FirstBadIndex(dim); found {
		return fmt.Errorf("indices holds %d, want an index in [%d, %d) for axis %d of shape %v", bad, -dim, dim, p.Axis, shape)
	}
	return nil
}
