package dispatch

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// lastBinding spares a pooled Call the binding of its type variables, as long as its inputs' dtypes stay the same.
type lastBinding struct {
	inputs   int
	tensors  int // the inputs up to the last that is no literal
	literals literalSet
	types    [maxTypeVariables]tensor.DType
	dtypes   [8]uint8 // of the inputs
}

// bindAsBefore is bindInputs for inputs that are like the last ones. It reports whether they are.
func (c *Call) bindAsBefore() bool {
	last, inputs := &c.lastBound, c.inputs
	if len(inputs) != last.inputs || len(inputs) == 0 || c.literalInputs != last.literals {
		return false
	}
	for i, h := range inputs[:last.tensors] {
		if !h.Live() || h.View().DType != last.dtypes[i] {
			return false
		}
		if v := h.View(); !isReady(v) {
			c.notePlace(v)
		}
	}
	c.types = last.types
	return true
}

func (c *Call) rememberBinding() {
	last := &c.lastBound
	if c.narrowing || c.op.hasDTypeAttribute || len(c.inputs) > len(last.dtypes) || slices.Contains(c.inputs, nil) {
		return
	}
	*last = lastBinding{inputs: len(c.inputs), literals: c.literalInputs, types: c.types}
	for i, h := range c.inputs {
		if last.dtypes[i] = h.View().DType; !c.literalInputs.has(i) {
			last.tensors = i + 1
		}
	}
}

// bindInputs gives each type variable its dtype, and notes where the inputs are.
func (c *Call) bindInputs() error {
	if len(c.inputs) != len(c.op.inputs) {
		if err := c.fitInputs(); err != nil {
			return err
		}
	}
	for i := range c.inputs {
		if err := c.inspectInput(i); err != nil {
			return err
		}
	}
	if err := c.bindOtherVariables(); err != nil {
		return err
	}
	c.rememberBinding()
	return nil
}

func (c *Call) inspectInput(i int) error {
	h, a := c.inputs[i], &c.op.inputs[slot(c.op.inputs, i)]
	if !h.Live() {
		if h == nil && a.Optional {
			return nil
		}
		if err := c.usable(h, func() string { return label(c.op.inputs, i) }); err != nil {
			return c.failed(err)
		}
	}
	c.notePlace(h.View())
	if dt := tensor.DType(h.View().DType); dt != c.types[a.variable] {
		return c.bind(i, a.variable, dt)
	}
	return nil
}

// notePlace notes where an input is, and how it is laid out.
func (c *Call) notePlace(v *view.View) {
	c.noteOperand(v)
	switch {
	case v.Device == host:
	case c.home == nil:
		c.home = v.Device
	case c.home != v.Device:
		c.scattered = true
	}
}

// fitInputs pads the inputs with the optional ones that were left out, and refuses any other count.
func (c *Call) fitInputs() error {
	declared, given := c.op.inputs, len(c.inputs)
	for len(c.inputs) < len(declared) && declared[len(c.inputs)].Optional {
		c.inputs = append(c.inputs, nil)
	}
	if len(c.inputs) == len(declared) || len(c.inputs) > len(declared) && declared[len(declared)-1].Variadic {
		return nil
	}
	names := make([]string, len(declared))
	for i, a := range declared {
		switch names[i] = a.Name; {
		case a.Optional:
			names[i] = "optional " + a.Name
		case a.Variadic:
			names[i] = "one or more " + a.Name
		}
	}
	return c.badArgument("got %d inputs, want %s", given, strings.Join(names, ", "))
}

// bind gives a type variable the dtype of an input.
func (c *Call) bind(input int, variable uint8, dt tensor.DType) error {
	declared, bound := c.op.inputs, c.types[variable]
	switch allowed := c.op.variables[variable].allowed; {
	case bound == 0 && allowed.Has(dt):
		c.types[variable] = dt
		return nil
	case bound == tensor.I32 && c.literalInputs.has(input):
		c.narrowing = true
		return nil
	case !allowed.Has(dt):
		return c.badArgument("%s is %v, want one of %v%s", label(declared, input), dt, allowed, castAdvice(dt, allowed))
	}
	for other, h := range c.inputs[:input] {
		if h != nil && declared[slot(declared, other)].variable == variable && (dt != tensor.I32 || !c.literalInputs.has(other)) {
			advice := "; dtypes convert only by ops.Cast"
			if tensor.ComplexTypes.Has(dt) || tensor.ComplexTypes.Has(bound) {
				advice = "" // Cast neither takes nor gives complex numbers
			}
			return c.badArgument("%s is %v, want %v as %s is%s", label(declared, input), dt, bound, label(declared, other), advice)
		}
	}
	c.types[variable], c.narrowing = dt, true // only literals had bound it, and they can be narrowed
	return nil
}

// castAdvice suggests a Cast only where the values would keep their meaning. They would not as indices made of
// a mask or of fractions, nor where bools are taken too, as in a mask that is added if it holds numbers.
func castAdvice(given tensor.DType, allowed tensor.TypeSet) string {
	keepsMeaning := allowed&tensor.FloatTypes != 0 || tensor.IntTypes.Has(given) && allowed&tensor.IntTypes != 0
	if !keepsMeaning || allowed.Has(tensor.Bool) || tensor.ComplexTypes.Has(given) {
		return ""
	}
	return "; ops.Cast converts"
}

func (c *Call) bindOtherVariables() error {
	for i := range c.op.variables {
		if c.types[i] != 0 {
			continue
		}
		v := &c.op.variables[i]
		c.types[i] = v.fixed
		if p := &c.op.promotion; v.name == p.To {
			c.types[i] = p.DType(c.types[c.op.variable(p.From)])
		} else if v.attribute != nil {
			if c.types[i] = *field[tensor.DType](c, v.attribute); !v.allowed.Has(c.types[i]) {
				return c.badArgument("attribute %s is %v, want one of %v", v.name, c.types[i], v.allowed)
			}
		}
	}
	return nil
}
