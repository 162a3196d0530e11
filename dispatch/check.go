package dispatch

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// A Check is one call of an op, as its shape rule sees it.
type Check Call

// NumInputs returns the number of inputs, omitted ones included.
func (c *Check) NumInputs() int { return len(c.inputs) }

// Input returns the i'th input, or nil if it was omitted. Its data may not be read, except by [Check.Ints].
func (c *Check) Input(i int) *Operand { return (*Operand)(c.inputs[i]) }

// Ints returns the values of the i'th input, which holds int32 or int64 and has rank 0 or 1. They must not be changed.
// If the input is on a device, this waits for it and downloads it.
func (c *Check) Ints(i int) ([]int, error) {
	if c.literalInputs.has(i) && bits.UintSize == 64 && !c.narrowing { // narrowing rewrites a literal where it lies
		l := c.literals[i]
		length := l.handle.View().Len
		return (*[view.MaxRank]int)(unsafe.Pointer(&l.values))[:length:length], nil
	}
	return c.copyInts(i)
}

// copyInts gives a copy, since the caller could change the values after they have been checked.
func (c *Check) copyInts(i int) ([]int, error) {
	if c.indirect {
		if err := (*Call)(c).fetch(i); err != nil {
			c.failure = err
			return nil, err
		}
	}
	input := c.Input(i)
	values, err := (*Call)(c).manyInts(input.Len())
	if err != nil {
		c.fail(err)
		return nil, err
	}
	for at := range values {
		values[at] = input.Int(at)
	}
	return values, nil
}

// AddOutput declares the next output. Its dtype is that of its type variable.
func (c *Check) AddOutput(shape ...int) {
	i := c.declared
	c.declared++
	if i == 0 && c.destinations > 0 {
		dst := c.results[0]
		if dst.Live() && dst.View().Dense && dst.View().Is(uint8(c.types[c.op.firstOutputVariable%maxTypeVariables]), shape) {
			if !atRest(dst.View()) {
				c.indirect = true
			}
			return
		}
	}
	c.declareOutput(i, shape)
}

func (c *Check) declareOutput(i int, shape []int) {
	if dt := c.types[c.op.outputs[slot(c.op.outputs, i)].variable]; i < c.destinations {
		c.inspectDestination(i, dt, shape)
	} else {
		c.addResult(i, dt, shape)
	}
}

// atRest reports whether a view has elements on the host that no queued work can be using.
func atRest(v *view.View) bool { return v.Data != nil && !v.Buffer.Queued() }

func (c *Check) addResult(i int, dt tensor.DType, shape []int) {
	result := new(view.Handle)
	v := result.View()
	v.Device, v.DType, v.Width = host, uint8(dt), dt.Size()
	if err := v.SetDense(shape); err != nil {
		c.fail(fmt.Errorf("%s: %w", label(c.op.outputs, i), err))
	}
	c.results, c.indirect = append(c.results, result), c.indirect || v.Len == 0
}

// inspectDestination deals with all but the plainest.
func (c *Check) inspectDestination(i int, dt tensor.DType, shape []int) {
	dst := c.results[i]
	name := func() string { return "the destination for " + label(c.op.outputs, i) }
	if !dst.Live() && (c.report == nil || !dst.IsSpec()) {
		c.fail(dst.Problem(name()))
		return
	}
	switch v := dst.View(); {
	case !v.Is(uint8(dt), shape):
		c.fail(errs.Argumentf("%s is %v%v, want %v%v", name(), tensor.DType(v.DType), v.Dims(), dt, view.Printable(shape)))
	case v.Broadcast():
		c.fail(errs.Argumentf("%s is a broadcast view, want one that repeats no element", name()))
	default:
		c.strided, c.indirect = c.strided || !v.Dense, c.indirect || !atRest(v)
	}
}

// SkipGuard says that this call's data needs no guard: the rule has checked it, or it cannot be bad.
func (c *Check) SkipGuard() { c.unguarded = true }

func (c *Check) fail(err error) {
	if c.failure == nil {
		c.indirect, c.failure = true, (*Call)(c).failed(err)
	}
}

// check is the first step of a call.
func (c *Call) check() error {
	if !c.bindAsBefore() {
		if err := c.bindInputs(); err != nil {
			return err
		}
	}
	err := c.op.check((*Check)(c), c.params)
	if err == nil && c.failure == nil && c.declared == 1 && len(c.op.outputs) == 1 && (!c.hasInto || c.destinations == 1) && !c.narrowing {
		return nil
	}
	return c.concludeCheck(err)
}

// concludeCheck follows a shape rule that returned err.
func (c *Call) concludeCheck(err error) error {
	switch last := len(c.op.outputs) - 1; {
	case c.failure != nil:
		return c.failure
	case err != nil:
		return c.badArgument("%w", err)
	case c.declared <= last || c.declared > last+1 && !c.op.outputs[last].Variadic:
		return c.failed(fmt.Errorf("its shape rule gave %d outputs, but it declares %d", c.declared, last+1))
	case c.hasInto && c.destinations != c.declared:
		return c.badArgument("Into has %d destinations, want %d", c.destinations, c.declared)
	}
	for i, dst := range c.into() {
		for j, other := range c.results[:i] {
			if view.Overlap(dst.View(), other.View()) {
				return c.badArgument("the destinations for %s and %s overlap", label(c.op.outputs, j), label(c.op.outputs, i))
			}
		}
	}
	return c.narrowLiterals()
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
	onHost, err := view.CloneFor(c.op.name, s, host, v)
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
