package opdef

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/cpu/elementwise"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/tensor"
)

// ElementwiseParams is empty. The inputs of an elementwise op reach its kernel as they were given, not yet broadcast.
type ElementwiseParams struct{}

// Each declaration below is a row of the table of elementwise ops, which drives registration and the tests.
type row = table.Row

// These take a and b. The guard of Div and Mod refuses an integer b that holds 0.
var (
	Add     = binary(row{Name: "Add", Types: tensor.NumberTypes})
	Sub     = binary(row{Name: "Sub", Types: tensor.NumberTypes})
	Mul     = binary(row{Name: "Mul", Types: tensor.NumberTypes})
	Div     = division(row{Name: "Div", Types: tensor.NumberTypes, ULPs: 3, ExactOnCPU: true})
	Mod     = division(row{Name: "Mod", Types: tensor.RealTypes})
	Maximum = binary(row{Name: "Maximum", Types: tensor.RealTypes, EitherZero: true})
	Minimum = binary(row{Name: "Minimum", Types: tensor.RealTypes, EitherZero: true})
	Pow     = binary(row{Name: "Pow", Types: tensor.FloatTypes, ULPs: 16})
	And     = binary(row{Name: "And", Types: boolType})
	Or      = binary(row{Name: "Or", Types: boolType})
	Xor     = binary(row{Name: "Xor", Types: boolType})
)

// These take a and b, and give bool.
var (
	Equal        = binary(row{Name: "Equal", Types: tensor.AllTypes, Result: tensor.Bool})
	NotEqual     = binary(row{Name: "NotEqual", Types: tensor.AllTypes, Result: tensor.Bool})
	Less         = binary(row{Name: "Less", Types: tensor.RealTypes, Result: tensor.Bool})
	LessEqual    = binary(row{Name: "LessEqual", Types: tensor.RealTypes, Result: tensor.Bool})
	Greater      = binary(row{Name: "Greater", Types: tensor.RealTypes, Result: tensor.Bool})
	GreaterEqual = binary(row{Name: "GreaterEqual", Types: tensor.RealTypes, Result: tensor.Bool})
)

// These take input.
var (
	Not        = unary(row{Name: "Not", Types: boolType})
	Neg        = unary(row{Name: "Neg", Types: tensor.RealTypes})
	Abs        = unary(row{Name: "Abs", Types: tensor.RealTypes})
	Sign       = unary(row{Name: "Sign", Types: tensor.RealTypes, EitherZero: true})
	ReLU       = unary(row{Name: "ReLU", Types: tensor.RealTypes, EitherZero: true, Activation: "relu"})
	Floor      = unary(row{Name: "Floor", Types: tensor.FloatTypes})
	Ceil       = unary(row{Name: "Ceil", Types: tensor.FloatTypes})
	Round      = unary(row{Name: "Round", Types: tensor.FloatTypes})
	Sqrt       = unary(row{Name: "Sqrt", Types: tensor.FloatTypes, ULPs: 3, ExactOnCPU: true})
	Rsqrt      = unary(row{Name: "Rsqrt", Types: tensor.FloatTypes, ULPs: 4})
	Reciprocal = unary(row{Name: "Reciprocal", Types: tensor.FloatTypes, ULPs: 3, ExactOnCPU: true})
	Exp        = unary(row{Name: "Exp", Types: tensor.FloatTypes, ULPs: 4, Saturates: 750})
	Log        = unary(row{Name: "Log", Types: tensor.FloatTypes, ULPs: 4})
	Sin        = unary(row{Name: "Sin", Types: tensor.FloatTypes, ULPs: 4})
	Cos        = unary(row{Name: "Cos", Types: tensor.FloatTypes, ULPs: 4})
	Tanh       = unary(row{Name: "Tanh", Types: tensor.FloatTypes, ULPs: 5, Saturates: 20})
	Erf        = unary(row{Name: "Erf", Types: tensor.FloatTypes, ULPs: 16, Saturates: 20})
	Sigmoid    = unary(row{Name: "Sigmoid", Types: tensor.FloatTypes, ULPs: 8})
	IsNaN      = unary(row{Name: "IsNaN", Types: tensor.FloatTypes, Result: tensor.Bool})
)

// Where takes condition, a and b.
var Where = define(row{Name: "Where", Types: tensor.AllTypes}, append(of("Bool", "condition"), twoInputs...))

// Clip takes input, low and high.
var Clip = define(row{Name: "Clip", Types: tensor.RealTypes, EitherZero: true}, of("T", "input", "low", "high"))

// GELUParams choose between the erf form and the tanh form.
type GELUParams struct {
	Approximate bool `attr:"approximate,optional"`
}

// GELU takes input.
var GELU = gelu(
	row{Name: "GELU", Types: tensor.FloatTypes, ULPs: 16, Activation: "gelu"},
	row{Name: "GELUTanh", Types: tensor.FloatTypes, ULPs: 16, Activation: "gelu_tanh", Attrs: map[string]any{"approximate": true}},
)

// SiLU takes input.
var SiLU = unary(row{Name: "SiLU", Types: tensor.FloatTypes, ULPs: 8, Activation: "silu"})

// CastParams give the output's dtype, which is also the type variable named to.
type CastParams struct {
	To tensor.DType `attr:"to"`
}

// Cast takes input. A kernel for packed dtypes lists them in its Types, under T or under to.
var Cast = cast(tensor.RealTypes | boolType)

var twoInputs = of("T", "a", "b")

// definition returns the definition of a row's op, whose inputs broadcast together.
func definition[P any](r row, inputs []dispatch.Argument) dispatch.Definition[P] {
	def := dispatch.Definition[P]{Name: r.Name, Inputs: inputs, Outputs: oneOutput, Types: dispatch.Types{"T": r.Types}, Check: sameShape[P]}
	if len(inputs) > 1 {
		def.Check = func(c *dispatch.Check, _ *P) error { return broadcast(c, inputs) }
	}
	if r.Result == tensor.Bool {
		def.Outputs = of("Bool", "output")
	}
	if r.Result == tensor.Bool || inputs[0].Type == "Bool" {
		def.Types["Bool"] = boolType
	}
	return def
}

func define(r row, inputs []dispatch.Argument) *dispatch.Op[ElementwiseParams] {
	return table.Add(definition[ElementwiseParams](r, inputs), nil, r)
}

func unary(r row) *dispatch.Op[ElementwiseParams]  { return define(r, oneInput) }
func binary(r row) *dispatch.Op[ElementwiseParams] { return define(r, twoInputs) }

var errZeroDivisor = errors.New("b holds 0, and an integer cannot be divided by zero")

func division(r row) *dispatch.Op[ElementwiseParams] {
	def := definition[ElementwiseParams](r, twoInputs)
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
			if integers(b, new(elementwise.Integers)).HasZero() {
				return errZeroDivisor
			}
			return nil
		},
	}
	return table.Add(def, nil, r)
}

func gelu(erfForm, tanhForm row) *dispatch.Op[GELUParams] {
	choose := func(p *GELUParams) int {
		if p.Approximate {
			return 1
		}
		return 0
	}
	return table.Add(definition[GELUParams](erfForm, oneInput), choose, erfForm, tanhForm)
}

// cast has a row for each dtype of the result.
func cast(types tensor.TypeSet) *dispatch.Op[CastParams] {
	def := definition[CastParams](row{Name: "Cast", Types: types}, oneInput)
	def.Outputs, def.Check = of("to", "output"), checkCast
	def.Types = dispatch.Types{"T": types | tensor.PackedTypes, "to": types | quantizable()}
	results := types.List()
	rows, rowOf := make([]row, len(results)), slices.Repeat([]int{table.NoRow}, quant.End)
	for i, to := range results {
		rows[i], rowOf[to] = row{Name: "Cast", Types: types, Result: to, Attrs: map[string]any{"to": to}}, i
	}
	return table.Add(def, func(p *CastParams) int { return rowOf[p.To] }, rows...)
}

// quantizable returns the packed dtypes that Cast can give.
func quantizable() (set tensor.TypeSet) {
	for _, dt := range tensor.PackedTypes.List() {
		if quant.Of(dt).CanQuantize() {
			set |= tensor.SetOf(dt)
		}
	}
	return set
}

func checkCast(c *dispatch.Check, p *CastParams) error {
	from := c.Input(0).DType()
	if pair := tensor.SetOf(from, p.To); pair&tensor.PackedTypes != 0 && pair&tensor.FloatTypes == 0 {
		return fmt.Errorf("input is %v and to is %v, but a packed dtype converts only to or from %v", from, p.To, tensor.FloatTypes)
	}
	return sameShape(c, p)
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
