package dispatch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/errs"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/view"
	"github.com/tenon/tenon/tensor"
)

// A Check is one call of an op, as its shape rule sees it.
type Check Call

// NumInputs returns the number of inputs, omitted ones included.
func (c *Check) NumInputs() int { return len(c.inputs) }

// Input returns the i'th input, or nil if it was omitted. Its data may not be read, except by [Check.Ints].
func (c *Check) Input(i int) *Operand { return (*Operand)(c.inputs[i]) }

// Ints returns the values of the i'th input, which holds int32 or int64 and has rank 0 or 1.
// If it is on a device, this waits for it and downloads it.
func (c *Check) Ints(i int) ([]int, error) {
	v := c.inputs[i].View()
	if v.Data == nil || c.queued {
		if err := (*Call)(c).fetch(i); err != nil {
			c.failure = err
			return nil, err
		}
	}
	input := c.Input(i)
	values := (*Call)(c).newInts(v.Len)
	for at := range values {
		values[at] = input.Int(at)
	}
	return values, nil
}

// AddOutput declares the next output. Its dtype is that of its type variable.
func (c *Check) AddOutput(shape ...int) {
	i := len(c.results)
	dt := c.types[c.op.outputs[slot(c.op.outputs, i)].variable]
	if i < len(c.into) {
		v := c.into[i].View()
		if v.DType != uint8(dt) || !slices.Equal(v.Dims(), shape) {
			c.fail(errs.Argumentf("the destination for %s is %v%v, want %v%v",
				label(c.op.outputs, i), tensor.DType(v.DType), v.Dims(), dt, view.Printable(shape)))
		}
		c.results = append(c.results, c.into[i])
		return
	}
	result := new(view.Handle)
	v := result.View()
	v.DType, v.Width = uint8(dt), dt.Size()
	if err := v.SetDense(shape); err != nil {
		c.fail(fmt.Errorf("%s: %w", label(c.op.outputs, i), err))
	}
	c.results = append(c.results, result)
}

// SkipGuard says that this call's data needs no guard: the rule has checked it, or it cannot be bad.
func (c *Check) SkipGuard() { c.unguarded = true }

func (c *Check) fail(err error) {
	if c.failure == nil {
		c.failure = (*Call)(c).failed(err)
	}
}

// check is the first step of a call.
func (c *Call) check() error {
	if err := c.bindInputs(); err != nil {
		return err
	}
	if err := c.bindOtherVariables(); err != nil {
		return err
	}
	for i, dst := range c.into {
		if !dst.Live() && (c.report == nil || !dst.IsSpec()) {
			return c.failed(dst.Problem("the destination for " + label(c.op.outputs, i)))
		}
	}
	err := c.op.check((*Check)(c), c.params)
	switch {
	case c.failure != nil:
		return c.failure
	case err != nil:
		return c.badArgument("%w", err)
	case len(c.results) != len(c.op.outputs) && (len(c.results) < len(c.op.outputs) || !c.op.outputs[len(c.op.outputs)-1].Variadic):
		return c.failed(fmt.Errorf("its shape rule gave %d outputs, but it declares %d", len(c.results), len(c.op.outputs)))
	}
	if c.hasInto {
		if err := c.checkDestinations(); err != nil {
			return err
		}
	}
	for _, result := range c.results {
		c.outputs = append(c.outputs, result)
	}
	return c.narrowLiterals()
}

func (c *Call) bindInputs() error {
	declared := c.op.inputs
	if len(c.inputs) != len(declared) {
		if err := c.fitInputs(); err != nil {
			return err
		}
	}
	for i, h := range c.inputs {
		a := &declared[slot(declared, i)]
		if !h.Live() {
			if h == nil && a.Optional {
				continue
			}
			if c.report == nil || !h.IsSpec() {
				return c.failed(h.Problem(label(declared, i)))
			}
		}
		v := h.View()
		if dt := tensor.DType(v.DType); dt != c.types[a.variable] {
			if err := c.bind(i, a.variable, dt); err != nil {
				return err
			}
		}
		switch {
		case v.Device == host:
			c.queued = c.queued || v.Buffer != nil && v.Buffer.Queued()
		case c.home == nil:
			c.home = v.Device
		case c.home != v.Device:
			c.scattered = true
		}
	}
	return nil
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
func (c *Call) bind(input, variable int, dt tensor.DType) error {
	declared, bound := c.op.inputs, c.types[variable]
	switch allowed := c.op.variables[variable].allowed; {
	case bound == 0 && allowed.Has(dt):
		c.types[variable] = dt
		return nil
	case bound == tensor.I32 && c.isLiteral(input):
		return nil
	case !allowed.Has(dt):
		return c.badArgument("%s is %v, want one of %v; ops.Cast converts", label(declared, input), dt, allowed)
	}
	for other, h := range c.inputs[:input] {
		if h != nil && declared[slot(declared, other)].variable == variable && (dt != tensor.I32 || !c.isLiteral(other)) {
			return c.badArgument("%s is %v, want %v as %s is; dtypes convert only by ops.Cast",
				label(declared, input), dt, bound, label(declared, other))
		}
	}
	c.types[variable] = dt // only literals had bound it, and they can be narrowed
	return nil
}

func (c *Call) bindOtherVariables() error {
	for i := range c.op.variables {
		if c.types[i] != 0 {
			continue
		}
		v := &c.op.variables[i]
		c.types[i] = v.fixed
		if v.attribute != nil {
			if c.types[i] = *field[tensor.DType](c, v.attribute); !v.allowed.Has(c.types[i]) {
				return c.badArgument("attribute %s is %v, want one of %v", v.name, c.types[i], v.allowed)
			}
		}
	}
	return nil
}

func (c *Call) checkDestinations() error {
	if len(c.into) != len(c.results) {
		return c.badArgument("Into has %d destinations, want %d", len(c.into), len(c.results))
	}
	for i, dst := range c.into {
		v := dst.View()
		if v.Broadcast() {
			return c.badArgument("the destination for %s is a broadcast view, want one that repeats no element", label(c.op.outputs, i))
		}
		for j, other := range c.into[:i] {
			if view.Overlap(v, other.View()) {
				return c.badArgument("the destinations for %s and %s overlap", label(c.op.outputs, j), label(c.op.outputs, i))
			}
		}
		c.queued = c.queued || v.Buffer != nil && v.Buffer.Queued()
	}
	return nil
}

// fetch makes an input readable on the host.
func (c *Call) fetch(i int) error {
	h := c.inputs[i]
	v := h.View()
	switch {
	case v.Len == 0:
		return nil
	case h.IsSpec():
		return c.badArgument("%s is from tensor.Spec, but the shape of the output depends on its values", label(c.op.inputs, i))
	case v.Device == host:
		return c.wrap(host.Stream().Before(v.Buffer, machine.Read))
	}
	if err := c.permit(transfer, label(c.op.inputs, i), v, host); err != nil {
		return err
	}
	s := host.Stream()
	if c.on != nil && c.on.Device() == v.Device {
		s = c.on
	}
	onHost, err := view.Clone(s, host, v)
	if err != nil {
		return c.failed(err)
	}
	c.inputs[i], c.owned, c.fetched = onHost, append(c.owned, onHost), append(c.fetched, fetchedInput{i, h})
	return nil
}

// wrap is failed for an error that may be nil.
func (c *Call) wrap(err error) error {
	if err == nil {
		return nil
	}
	return c.failed(err)
}

// guardOnHost runs the op's guard, and has its input fetched first if need be.
func (c *Call) guardOnHost() error {
	if err := c.fetch(c.op.guarded); err != nil {
		return err
	}
	return c.runGuard()
}

func (c *Call) runGuard() error {
	if err := c.op.guard(c, (*Operand)(c.inputs[c.op.guarded]), c.params); err != nil {
		return c.badArgument("%w", err)
	}
	return nil
}

// guarding reports whether the call has data that is yet to be checked.
func (c *Call) guarding() bool {
	return c.op.guarded >= 0 && !c.unguarded && c.inputs[c.op.guarded] != nil && c.inputs[c.op.guarded].View().Len > 0
}
