package dispatch

import (
	"cmp"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// A Check is one call of an op, as its shape rule sees it.
type Check struct{ call Call }

// NumInputs returns the number of inputs, omitted ones included.
func (c *Check) NumInputs() int { return c.call.NumInputs() }

// Input returns the i'th input, or nil if it was omitted. Its data may not be read, except by [Check.Ints] and [Check.Measure].
func (c *Check) Input(i int) *Operand { return c.call.Input(i) }

// Ints returns the values of the i'th input, which holds int32 or int64 and has rank 0 or 1. They must not be changed.
// If the input is on a device, this waits for it and downloads it.
func (c *Check) Ints(i int) ([]int, error) {
	if c.call.literalInputs.has(i) && bits.UintSize == 64 && !c.call.narrowing { // narrowing rewrites a literal where it lies
		l := c.call.literals[i]
		length := l.handle.View().Len
		return (*[view.MaxRank]int)(unsafe.Pointer(&l.values))[:length:length], nil
	}
	return c.call.copyInts(i)
}

// copyInts gives a copy, since the caller could change the values after they have been checked.
func (c *Call) copyInts(i int) ([]int, error) {
	h, err := c.fetch(i)
	if err != nil {
		c.failure = cmp.Or(c.failure, err)
		return nil, err
	}
	values, err := c.manyInts(h.View().Len)
	if err != nil {
		c.fail(err)
		return nil, err
	}
	for at := range values {
		values[at] = asOperand(h).Int(at)
	}
	return values, nil
}

// Measure is for an output whose shape depends on all the values of the i'th input. It returns what measure finds by
// running other ops on that input, where it lies. They must be given opts, which carry the call's stream and [Strict].
// An input with no elements measures 0.
func (c *Check) Measure(i int, measure func(x *tensor.Tensor, opts []Option) (int, error)) (int, error) {
	call, h := &c.call, c.call.inputs[i]
	switch {
	case h.View().Len == 0:
		return 0, nil
	case h.IsStandIn() || h.IsSpec():
		call.failure = cmp.Or(call.failure, call.errNoValues(i))
		return 0, call.failure
	}
	var opts []Option
	if call.on != nil && call.on.Device() == h.View().Device {
		opts = append(opts, option(onStream, unsafe.Pointer(call.on)))
	}
	if call.strict {
		opts = append(opts, Strict())
	}
	n, err := measure((*tensor.Tensor)(h), opts)
	if err != nil {
		call.fail(err)
	}
	return n, err
}

// AddOutput declares the next output. Its dtype is that of its type variable.
func (c *Check) AddOutput(shape ...int) { c.call.addOutput(shape) }

// addOutput deals with the usual destination itself, and calls nothing for that.
func (c *Call) addOutput(shape []int) {
	i := c.declared
	c.declared++
	if i == 0 && c.destinations > 0 {
		dst := c.results[0]
		if dst.Live() && isReady(dst.View()) && !dst.View().Buffer.Frozen() && dst.View().Is(uint8(c.types[c.op.firstOutputVariable%maxTypeVariables]), shape) {
			return
		}
	}
	c.declareOutput(i, shape)
}

func (c *Call) declareOutput(i int, shape []int) {
	if dt := c.types[c.op.outputs[slot(c.op.outputs, i)].variable]; i < c.destinations {
		c.inspectDestination(i, dt, shape)
	} else {
		c.addResult(i, dt, shape)
	}
}

// isReady is a quick test for an operand that leaves noteOperand nothing to note.
func isReady(v *view.View) bool { return v.Dense && v.Data != nil && !v.Buffer.MaybeQueued() }

// noteOperand notes what an input or a destination means for the fast path.
func (c *Call) noteOperand(v *view.View) {
	if !v.Dense {
		c.strided = true
	}
	if v.Data == nil || v.Buffer.Queued() {
		c.slow = true
	}
}

func (c *Call) addResult(i int, dt tensor.DType, shape []int) {
	result := new(view.Handle)
	v := result.View()
	v.Device, v.DType, v.Width = host, uint8(dt), dt.Size()
	if err := v.SetDense(shape); err != nil {
		c.fail(fmt.Errorf("%s: %w", label(c.op.outputs, i), err))
	}
	c.results = append(c.results, result)
}

// inspectDestination checks any destination. The usual one, dense and on the host, does not get this far.
func (c *Call) inspectDestination(i int, dt tensor.DType, shape []int) {
	dst := c.results[i]
	name := func() string { return "the destination for " + label(c.op.outputs, i) }
	if !dst.Live() {
		if err := c.usable(dst, name); err != nil {
			c.fail(err)
			return
		}
	}
	switch v := dst.View(); {
	case !v.Is(uint8(dt), shape):
		c.fail(errs.Argumentf("%s is %v%v, want %v%v", name(), tensor.DType(v.DType), v.Dims(), dt, view.Printable(shape)))
	case v.Broadcast() || v.Frozen():
		c.fail(v.WhyUnwritable(name()))
	default:
		c.noteOperand(v)
	}
}

// SkipGuard says that this call's data needs no guard: the rule has checked it, or it cannot be bad.
func (c *Check) SkipGuard() { c.call.unguarded = true }

func (c *Call) fail(err error) {
	if c.failure == nil {
		c.failure = c.failed(err)
	}
}

// check is the first step of a call.
func (c *Call) check() error {
	if !c.bindAsBefore() {
		if err := c.bindInputs(); err != nil {
			return err
		}
	}
	err := c.op.check((*Check)(unsafe.Pointer(c)), c.params)
	if err == nil && c.failure == nil && c.declared == 1 && len(c.op.outputs) == 1 && (!c.hasInto || c.destinations == 1) && !c.narrowing {
		return nil
	}
	return c.concludeCheck(err)
}

// concludeCheck follows a shape rule that returned err.
func (c *Call) concludeCheck(err error) error {
	failure := c.failure
	c.failure = nil
	switch last := len(c.op.outputs) - 1; {
	case failure != nil:
		return failure
	case err != nil:
		return c.badArgument("%w", err)
	case c.declared <= last || c.declared > last+1 && !c.op.outputs[last].Variadic:
		return c.failed(fmt.Errorf("its shape rule gave %d outputs, but it declares %d", c.declared, last+1))
	case c.hasInto && c.destinations != c.declared:
		return c.badArgument("Into has %d destinations, want %d", c.destinations, c.declared)
	}
	if i, j, found := view.FindOverlap(c.into()); found {
		return c.badArgument("the destinations for %s and %s overlap", label(c.op.outputs, i), label(c.op.outputs, j))
	}
	return c.narrowLiterals()
}
