package dispatch

import (
	"errors"

	"github.com/tenon/tenon/internal/core/view"
)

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

// guardsFirst reports whether the host checks the call's data before the kernel is started.
func (c *Call) guardsFirst() bool {
	switch {
	case !c.guarding():
		return false
	case c.queuesOnHost():
		return !c.deferFaults
	}
	k, guarded := c.kernel, c.op.guarded
	return !k.checksData || c.runsOn.Inline() || k.hostInputs.has(c.op.inputs, guarded) || c.inputs[guarded].View().Device == host
}

// runWithFlag runs a kernel that checks its own data.
func (c *Call) runWithFlag() (err error) {
	if c.deferFaults {
		if c.flag, err = c.stream.DeferredFlag(c.op.fault); err != nil {
			return c.failed(err)
		}
		return c.runKernel()
	}
	if c.flag, err = c.stream.TakeFlag(); err != nil {
		return c.failed(err)
	}
	runErr := c.runKernel()
	raised, err := c.stream.ReadFlag(c.flag)
	if runErr != nil || err != nil || !raised {
		return errors.Join(runErr, c.wrap(err))
	}
	// The host finds the bad value again, so that the error is the same on every device.
	values, err := view.CloneFor(c.op.name, c.stream, host, c.inputs[c.op.guarded].View())
	if err != nil {
		return errors.Join(c.op.fault, err)
	}
	defer values.Release()
	if err := c.op.guard(c, (*Operand)(values), c.params); err != nil {
		return c.badArgument("%w", err)
	}
	return c.op.fault
}
