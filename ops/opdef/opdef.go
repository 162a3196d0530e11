// Package opdef defines Tenon's ops: each one's name, arguments, parameters and shape rule.
// Kernels are registered against these definitions; package ops has the functions that run them, and says what they mean.
//
// Each op's comment names its inputs, in the order of [dispatch.Call.Input]. Its one output is named output, unless the
// comment says otherwise. The dtype of its data is the type variable T, and that of its indices, if it has any, is Index.
// [dispatch.Ops], or the command "tenon kernels", gives all of an op's arguments and type variables.
//
// By the time that a kernel sees its parameters, the shape rule has checked them and made each Axis non-negative.
package opdef

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/cpu/elementwise"
	"github.com/tenon/tenon/tensor"
)

// dims has room for any shape.
type dims = [tensor.MaxRank]int

// of declares arguments that share a type variable.
func of(variable string, names ...string) []dispatch.Argument {
	arguments := make([]dispatch.Argument, len(names))
	for i, name := range names {
		arguments[i] = dispatch.Argument{Name: name, Type: variable}
	}
	return arguments
}

var (
	oneInput  = of("T", "input")
	oneOutput = of("T", "output")

	anyType     = dispatch.Types{"T": tensor.AllTypes}
	floats      = dispatch.Types{"T": tensor.FloatTypes}
	withIndices = dispatch.Types{"T": tensor.AllTypes, "Index": tensor.IndexTypes}

	// These are for the ops that also move packed dtypes.
	movable            = dispatch.Types{"T": tensor.AllTypes | tensor.PackedTypes}
	movableWithIndices = dispatch.Types{"T": movable["T"], "Index": tensor.IndexTypes}

	boolType  = tensor.SetOf(tensor.Bool)
	int64Type = tensor.SetOf(tensor.I64)
)

// oneToOne defines an op with one input and one output of the same dtype.
func oneToOne[P any](name string, types tensor.TypeSet, check func(*dispatch.Check, *P) error) *dispatch.Op[P] {
	return dispatch.Define(dispatch.Definition[P]{
		Name: name, Inputs: oneInput, Outputs: oneOutput, Types: dispatch.Types{"T": types}, Check: check,
	})
}

func sameShape[P any](c *dispatch.Check, _ *P) error {
	c.AddOutput(c.Input(0).Shape()...)
	return nil
}

// resolveAxis checks an attribute named axis against the first input, and makes it non-negative.
func resolveAxis(c *dispatch.Check, axis *int) (err error) {
	*axis, err = view.Axis("axis", *axis, c.Input(0).Rank())
	return err
}

// alongAxis is the rule of an op that works along one axis and keeps the shape.
func alongAxis(c *dispatch.Check, axis *int) error {
	c.AddOutput(c.Input(0).Shape()...)
	return resolveAxis(c, axis)
}

// shapeOf returns a copy of an operand's shape, held in space.
func shapeOf(o *dispatch.Operand, space *dims) []int { return space[:copy(space[:], o.Shape())] }

// integers returns a guarded input in the form that the CPU scans for bad values, held in x.
func integers(o *dispatch.Operand, x *elementwise.Integers) *elementwise.Integers {
	x.Data, x.DType, x.Len, x.Dense = o.Pointer(), o.DType(), o.Len(), o.Dense()
	x.Shape, x.Strides = o.Shape(), o.Strides()
	return x
}

// errSplitsBlock refuses what would take apart the blocks of an input.
func errSplitsBlock(input *dispatch.Operand, what string) error {
	return fmt.Errorf("%s would split the blocks of %v, which hold %d elements of the last axis", what, input.DType(), input.DType().BlockLen())
}

// onePerAxis checks a list of counts, one for each axis.
func onePerAxis(name string, counts []int, rank int) error {
	if len(counts) != rank {
		return fmt.Errorf("%s %v has %d values, want one for each of the input's %d axes", name, counts, len(counts), rank)
	}
	for axis, count := range counts {
		if count < 0 {
			return fmt.Errorf("%s[%d] is %d, want 0 or more", name, axis, count)
		}
	}
	return nil
}
