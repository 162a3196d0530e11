package opdef

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// CopyParams is empty.
type CopyParams struct{}

// Copy takes input.
var Copy = oneToOne("Copy", movable["T"], sameShape[CopyParams])

// TransposeParams say that the output's axis i is the input's axis Perm[i].
type TransposeParams struct {
	Perm []int `attr:"perm,optional"`

	order dims
}

// Transpose takes input.
var Transpose = oneToOne("Transpose", tensor.AllTypes, checkTranspose)

func checkTranspose(c *dispatch.Check, p *TransposeParams) (err error) {
	from := c.Input(0).Shape()
	for axis := range from {
		p.order[axis] = len(from) - 1 - axis
	}
	if p.Perm != nil {
		if p.order, err = view.Permutation("perm", p.Perm, len(from)); err != nil {
			return err
		}
	}
	p.Perm = p.order[:len(from)]
	var shape dims
	for axis, source := range p.Perm {
		shape[axis] = from[source]
	}
	c.AddOutput(shape[:len(from)]...)
	return nil
}

// ConcatParams name the axis to join along.
type ConcatParams struct {
	Axis int `attr:"axis"`
}

// Concat takes one or more inputs.
var Concat = dispatch.Define(dispatch.Definition[ConcatParams]{
	Name:    "Concat",
	Inputs:  []dispatch.Argument{{Name: "inputs", Type: "T", Variadic: true}},
	Outputs: oneOutput,
	Types:   movable,
	Check:   checkConcat,
})

func checkConcat(c *dispatch.Check, p *ConcatParams) error {
	if err := resolveAxis(c, &p.Axis); err != nil {
		return err
	}
	var space dims
	shape := shapeOf(c.Input(0), &space)
	for i := 1; i < c.NumInputs(); i++ {
		part := c.Input(i).Shape()
		if !matchExcept(p.Axis, part, shape) {
			return fmt.Errorf("inputs[%d] has shape %v, want that of inputs[0], %v, except on axis %d", i, part, c.Input(0).Shape(), p.Axis)
		}
		if part[p.Axis] > math.MaxInt-shape[p.Axis] {
			return errTooLong(p.Axis)
		}
		shape[p.Axis] += part[p.Axis]
	}
	c.AddOutput(shape...)
	return nil
}

func matchExcept(free int, a, b []int) bool {
	if len(a) != len(b) {
		return false
	}
	for axis := range a {
		if axis != free && a[axis] != b[axis] {
			return false
		}
	}
	return true
}

func errTooLong(axis int) error {
	return fmt.Errorf("the output is too large: the length of axis %d overflows an int", axis)
}

// SplitParams give each output's length on an axis.
type SplitParams struct {
	Axis  int   `attr:"axis"`
	Sizes []int `attr:"sizes"`
}

// Split takes input, and gives outputs: one for each size.
var Split = dispatch.Define(dispatch.Definition[SplitParams]{
	Name:    "Split",
	Inputs:  oneInput,
	Outputs: []dispatch.Argument{{Name: "outputs", Type: "T", Variadic: true}},
	Types:   movable,
	Check:   checkSplit,
})

func checkSplit(c *dispatch.Check, p *SplitParams) error {
	if err := resolveAxis(c, &p.Axis); err != nil {
		return err
	}
	var space dims
	shape := shapeOf(c.Input(0), &space)
	dim := shape[p.Axis]
	left := dim
	for _, size := range p.Sizes {
		if size < 0 || size > left {
			left = -1
			break
		}
		shape[p.Axis], left = size, left-size
		c.AddOutput(shape...)
	}
	if left != 0 || len(p.Sizes) == 0 {
		return fmt.Errorf("sizes is %v, want one or more, none negative, that sum to %d, the length of axis %d", p.Sizes, dim, p.Axis)
	}
	return nil
}

// TileParams give the number of copies along each axis.
type TileParams struct {
	Repeats []int `attr:"repeats"`
}

// Tile takes input.
var Tile = oneToOne("Tile", tensor.AllTypes, checkTile)

func checkTile(c *dispatch.Check, p *TileParams) error {
	var space dims
	shape := shapeOf(c.Input(0), &space)
	if err := onePerAxis("repeats", p.Repeats, len(shape)); err != nil {
		return err
	}
	for axis, count := range p.Repeats {
		if count > 0 && shape[axis] > math.MaxInt/count {
			return errTooLong(axis)
		}
		shape[axis] *= count
	}
	c.AddOutput(shape...)
	return nil
}

// FillParams give the output's shape.
type FillParams struct {
	Shape []int `attr:"shape"`
}

// Fill takes value, of rank 0.
var Fill = dispatch.Define(dispatch.Definition[FillParams]{
	Name: "Fill", Inputs: of("T", "value"), Outputs: oneOutput, Types: anyType,
	Check: checkFill,
})

func checkFill(c *dispatch.Check, p *FillParams) error {
	if value := c.Input(0); value.Rank() != 0 {
		return fmt.Errorf("value has shape %v, want rank 0", value.Shape())
	}
	c.AddOutput(p.Shape...)
	return nil
}
