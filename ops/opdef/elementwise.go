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

// ElementwiseParams has no attribute. The inputs of an elementwise op reach its kernel as they were given, not yet broadcast.
type ElementwiseParams struct {
	omitted uint8 // for Clip: 1 if low is, plus 2 if high is
}

// Each declaration below is a row of the table of elementwise ops, which drives registration and the tests.
type row = table.Row

// These take a and b. The guard of Div, Mod, FloorDiv and Remainder refuses an integer b that holds 0,
// and that of Pow a negative one. A kernel of Pow, And, Or or Xor gets integers only if its Types lists them.
var (
	Add        = binary(row{Name: "Add", Types: tensor.NumberTypes})
	Sub        = binary(row{Name: "Sub", Types: tensor.NumberTypes})
	Mul        = binary(row{Name: "Mul", Types: tensor.NumberTypes})
	Div        = division(row{Name: "Div", Types: tensor.NumberTypes, ULPs: 3, ExactOnCPU: true})
	Mod        = division(row{Name: "Mod", Types: tensor.RealTypes})
	FloorDiv   = division(row{Name: "FloorDiv", Types: tensor.RealTypes, ULPs: 1})
	Remainder  = division(row{Name: "Remainder", Types: tensor.RealTypes})
	Maximum    = binary(row{Name: "Maximum", Types: tensor.RealTypes, EitherZero: true})
	Minimum    = binary(row{Name: "Minimum", Types: tensor.RealTypes, EitherZero: true})
	Pow        = power(row{Name: "Pow", Types: tensor.RealTypes, ULPs: 16})
	Atan2      = binary(row{Name: "Atan2", Types: tensor.FloatTypes, ULPs: 6})
	And        = bitwise("And", twoInputs)
	Or         = bitwise("Or", twoInputs)
	Xor        = bitwise("Xor", twoInputs)
	ShiftLeft  = binary(row{Name: "ShiftLeft", Types: tensor.IntTypes})
	ShiftRight = binary(row{Name: "ShiftRight", Types: tensor.IntTypes})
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

// These take input. A kernel of Not gets integers only if its Types lists them.
var (
	Not        = bitwise("Not", oneInput)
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
	Log1p      = unary(row{Name: "Log1p", Types: tensor.FloatTypes, ULPs: 6})
	Expm1      = unary(row{Name: "Expm1", Types: tensor.FloatTypes, ULPs: 6})
	Tan        = unary(row{Name: "Tan", Types: tensor.FloatTypes, ULPs: 6})
	Asin       = unary(row{Name: "Asin", Types: tensor.FloatTypes, ULPs: 6})
	Acos       = unary(row{Name: "Acos", Types: tensor.FloatTypes, ULPs: 6})
	Atan       = unary(row{Name: "Atan", Types: tensor.FloatTypes, ULPs: 6})
	Tanh       = unary(row{Name: "Tanh", Types: tensor.FloatTypes, ULPs: 5, Saturates: 20})
	Erf        = unary(row{Name: "Erf", Types: tensor.FloatTypes, ULPs: 16, Saturates: 20})
	Sigmoid    = unary(row{Name: "Sigmoid", Types: tensor.FloatTypes, ULPs: 8})
	IsNaN      = unary(row{Name: "IsNaN", Types: tensor.FloatTypes, Result: tensor.Bool})
)

// Where takes condition, a and b.
var Where = define(row{Name: "Where", Types: tensor.AllTypes}, append(of("Bool", "condition"), twoInputs...))

// Clip takes input, and an optional low and high.
var Clip = clip(row{Name: "Clip", Types: tensor.RealTypes, EitherZero: true})

// OmittedBound is the extension of [Clip] for a call whose low or high is nil.
const OmittedBound = "omitted bound"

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

func bitwise(name string, inputs []dispatch.Argument) *dispatch.Op[ElementwiseParams] {
	r := row{Name: name, Types: boolType | tensor.IntTypes}
	def := definition[ElementwiseParams](r, inputs)
	def.OptIn = dispatch.Types{"T": tensor.IntTypes}
	return table.Add(def, nil, r)
}

// guarded returns the definition of an op that refuses a b of some dtypes if it is bad.
func guarded(r row, types tensor.TypeSet, isBad func(b *dispatch.Operand) bool, fault string) dispatch.Definition[ElementwiseParams] {
	def, err := definition[ElementwiseParams](r, twoInputs), errors.New(fault)
	def.Check = func(c *dispatch.Check, _ *ElementwiseParams) error {
		if a := c.Input(0); a.Len() == 0 || !types.Has(a.DType()) {
			c.SkipGuard()
		}
		return broadcast(c, twoInputs)
	}
	def.Guard = dispatch.Guard[ElementwiseParams]{
		Input: "b",
		Fault: fault,
		Check: func(_ *dispatch.Call, b *dispatch.Operand, _ *ElementwiseParams) error {
			if isBad(b) {
				return err
			}
			return nil
		},
	}
	return def
}

func division(r row) *dispatch.Op[ElementwiseParams] {
	hasZero := func(b *dispatch.Operand) bool { return integers(b, new(elementwise.Integers)).HasZero() }
	return table.Add(guarded(r, tensor.IntTypes, hasZero, "b holds 0, and an integer cannot be divided by zero"), nil, r)
}

func power(r row) *dispatch.Op[ElementwiseParams] {
	hasNegative := func(b *dispatch.Operand) bool { return integers(b, new(elementwise.Integers)).HasNegative() }
	def := guarded(r, tensor.IntTypes&^unsignedTypes, hasNegative, "b holds a negative exponent, which an integer cannot be raised to")
	def.OptIn = dispatch.Types{"T": tensor.IntTypes}
	return table.Add(def, nil, r)
}

// clip borrows the formulas of Maximum or Minimum where a bound is omitted.
func clip(r row) *dispatch.Op[ElementwiseParams] {
	inputs := of("T", "input", "low", "high")
	inputs[1].Optional, inputs[2].Optional = true, true
	def := definition[ElementwiseParams](r, inputs)
	def.Check = func(c *dispatch.Check, p *ElementwiseParams) error {
		for bound := range 2 {
			if c.Input(1+bound) == nil {
				p.omitted |= 1 << bound
			}
		}
		return broadcast(c, inputs)
	}
	def.Extensions = map[string]func(*ElementwiseParams) bool{OmittedBound: func(p *ElementwiseParams) bool { return p.omitted != 0 }}
	borrowed := func(name string, args ...int) row { return row{Name: name, Types: r.Types, Args: args} }
	return table.Add(def, func(p *ElementwiseParams) int { return int(p.omitted) },
		r, borrowed("Minimum", 0, 2), borrowed("Maximum", 0, 1), borrowed("Maximum", 0, 0))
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
		alike = alike && slices.Equal(first, shapeIfAny(c.Input(i)))
	}
	if alike {
		c.AddOutput(first...)
		return nil
	}
	shape, rank := dims{1, 1, 1, 1, 1, 1, 1, 1}, 0
	for i := range inputs {
		own := shapeIfAny(c.Input(i))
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

// shapeIfAny takes an omitted input for a scalar.
func shapeIfAny(o *dispatch.Operand) []int {
	if o == nil {
		return nil
	}
	return o.Shape()
}

func errBroadcast(c *dispatch.Check, inputs []dispatch.Argument, axis int) error {
	var shapes []string
	for i, input := range inputs {
		if c.Input(i) != nil {
			shapes = append(shapes, fmt.Sprint(input.Name, " ", c.Input(i).Shape()))
		}
	}
	return fmt.Errorf("the shapes of %s do not broadcast: want their lengths on axis %d to be equal, or 1", strings.Join(shapes, " and "), axis)
}
