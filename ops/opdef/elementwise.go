package opdef

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// ElementwiseParams is empty. The inputs of an elementwise op reach its kernel as they were given, not yet broadcast.
type ElementwiseParams struct{}

// These take a and b. The guard of Div and Mod refuses an integer b that holds 0.
var (
	Add     = binary("Add", tensor.NumberTypes)
	Sub     = binary("Sub", tensor.NumberTypes)
	Mul     = binary("Mul", tensor.NumberTypes)
	Div     = division("Div", tensor.NumberTypes)
	Mod     = division("Mod", tensor.RealTypes)
	Maximum = binary("Maximum", tensor.RealTypes)
	Minimum = binary("Minimum", tensor.RealTypes)
	Pow     = binary("Pow", tensor.FloatTypes)
	And     = binary("And", boolType)
	Or      = binary("Or", boolType)
	Xor     = binary("Xor", boolType)
)

// These take a and b, and give bool.
var (
	Equal        = predicate("Equal", tensor.AllTypes, twoInputs)
	NotEqual     = predicate("NotEqual", tensor.AllTypes, twoInputs)
	Less         = predicate("Less", tensor.RealTypes, twoInputs)
	LessEqual    = predicate("LessEqual", tensor.RealTypes, twoInputs)
	Greater      = predicate("Greater", tensor.RealTypes, twoInputs)
	GreaterEqual = predicate("GreaterEqual", tensor.RealTypes, twoInputs)
)

// These take input.
var (
	Not        = unary("Not", boolType)
	Neg        = unary("Neg", tensor.RealTypes)
	Abs        = unary("Abs", tensor.RealTypes)
	Sign       = unary("Sign", tensor.RealTypes)
	ReLU       = unary("ReLU", tensor.RealTypes)
	Floor      = unary("Floor", tensor.FloatTypes)
	Ceil       = unary("Ceil", tensor.FloatTypes)
	Round      = unary("Round", tensor.FloatTypes)
	Sqrt       = unary("Sqrt", tensor.FloatTypes)
	Rsqrt      = unary("Rsqrt", tensor.FloatTypes)
	Reciprocal = unary("Reciprocal", tensor.FloatTypes)
	Exp        = unary("Exp", tensor.FloatTypes)
	Log        = unary("Log", tensor.FloatTypes)
	Sin        = unary("Sin", tensor.FloatTypes)
	Cos        = unary("Cos", tensor.FloatTypes)
	Tanh       = unary("Tanh", tensor.FloatTypes)
	Erf        = unary("Erf", tensor.FloatTypes)
	Sigmoid    = unary("Sigmoid", tensor.FloatTypes)
	SiLU       = unary("SiLU", tensor.FloatTypes)
	IsNaN      = predicate("IsNaN", tensor.FloatTypes, oneInput)
)

// Where takes condition, a and b.
var Where = dispatch.Define(elementwise("Where",
	append(of("Bool", "condition"), twoInputs...), oneOutput, dispatch.Types{"T": tensor.AllTypes, "Bool": boolType}))

// Clip takes input, low and high.
var Clip = dispatch.Define(elementwise("Clip", of("T", "input", "low", "high"), oneOutput, dispatch.Types{"T": tensor.RealTypes}))

// GELUParams choose between the erf form and the tanh form.
type GELUParams struct {
	Approximate bool `attr:"approximate,optional"`
}

// GELU takes input.
var GELU = oneToOne("GELU", tensor.FloatTypes, sameShape[GELUParams])

// CastParams give the output's dtype, which is also the type variable named to.
type CastParams struct {
	To tensor.DType `attr:"to"`
}

// Cast takes input.
var Cast = dispatch.Define(dispatch.Definition[CastParams]{
	Name: "Cast", Inputs: oneInput, Outputs: of("to", "output"),
	Types: dispatch.Types{"T": tensor.RealTypes | boolType, "to": tensor.RealTypes | boolType},
	Check: sameShape[CastParams],
})

var twoInputs = of("T", "a", "b")

func elementwise(name string, inputs, outputs []dispatch.Argument, types dispatch.Types) dispatch.Definition[ElementwiseParams] {
	return dispatch.Definition[ElementwiseParams]{
		Name: name, Inputs: inputs, Outputs: outputs, Types: types,
		Check: func(c *dispatch.Check, _ *ElementwiseParams) error { return broadcast(c, inputs) },
	}
}

func unary(name string, types tensor.TypeSet) *dispatch.Op[ElementwiseParams] {
	return oneToOne(name, types, sameShape[ElementwiseParams])
}

func binary(name string, types tensor.TypeSet) *dispatch.Op[ElementwiseParams] {
	return dispatch.Define(elementwise(name, twoInputs, oneOutput, dispatch.Types{"T": types}))
}

func predicate(name string, types tensor.TypeSet, inputs []dispatch.Argument) *dispatch.Op[ElementwiseParams] {
	return dispatch.Define(elementwise(name, inputs, of("Bool", "output"), dispatch.Types{"T": types, "Bool": boolType}))
}

var errZeroDivisor = errors.New("b holds 0, and an integer cannot be divided by zero")

func division(name string, types tensor.TypeSet) *dispatch.Op[ElementwiseParams] {
	def := elementwise(name, twoInputs, oneOutput, dispatch.Types{"T": types})
	def.Check = func(c *dispatch.Check, _ *ElementwiseParams) error {
		if a := c.Input(0); a.Len() == 0 || !tensor.IntTypes.Has(a.DType()) {
			c.SkipGuard()
		}
		return broadcast(c, twoInputs)
	}
	def.Guard = dispatch.Guard[ElementwiseParams]{
		Input: "b",
		Fault: errZeroDivisor.Error(),
		Check: func(_ *dispatch.Call, b *dispatch.Operand, _ *ElementwiseParams) error {
			if holdsZero(b) {
				return errZeroDivisor
			}
			return nil
		},
	}
	return dispatch.Define(def)
}

// broadcast is NumPy's rule: shapes line up at their ends, and a dimension of 1 stretches.
func broadcast(c *dispatch.Check, inputs []dispatch.Argument) error {
	first, alike := c.Input(0).Shape(), true
	for i := 1; i < len(inputs); i++ {
		alike = alike && slices.Equal(first, c.Input(i).Shape())
	}
	if alike {
		c.AddOutput(first...)
		return nil
	}
	shape, rank := dims{1, 1, 1, 1, 1, 1, 1, 1}, 0
	for i := range inputs {
		own := c.Input(i).Shape()
		rank = max(rank, len(own))
		for axis, dim := range own {
			switch joint := &shape[len(shape)-len(own)+axis]; {
			case *joint == 1:
				*joint = dim
			case dim != 1 && dim != *joint:
				return errBroadcast(c, inputs, axis-len(own))
			}
		}
	}
	c.AddOutput(shape[len(shape)-rank:]...)
	return nil
}

func errBroadcast(c *dispatch.Check, inputs []dispatch.Argument, axis int) error {
	shapes := make([]string, len(inputs))
	for i, input := range inputs {
		shapes[i] = fmt.Sprint(input.Name, " ", c.Input(i).Shape())
	}
	return fmt.Errorf("the shapes of %s do not broadcast: want their lengths on axis %d to be equal, or 1", strings.Join(shapes, " and "), axis)
}
