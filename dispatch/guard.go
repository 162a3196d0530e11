package dispatch

import (
	"errors"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// A guardOrder says when a call's data is checked.
type guardOrder uint8

const noGuard guardOrder = 0

const (
	guardBefore    guardOrder = 1 << iota // on the host, before the kernel is started
	guardInQueue                          // when a host stream gets to the kernel
	guardOnFailure                        // a host kernel checks it, and the guard describes what that found
	guardByFlag                           // a device's kernel checks it, and raises a flag
)

// hasUncheckedData reports whether the call has data for the op's guard.
func (c *Call) hasUncheckedData() bool {
	return c.op.guarded >= 0 && !c.unguarded && c.inputs[c.op.guarded] != nil && c.inputs[c.op.guarded].View().Len > 0
}

// guardOrderFor decides when the data is checked, if k runs on s. With no kernel, it is still checked.
func (c *Call) guardOrderFor(k *kernel, s *machine.Stream) guardOrder {
	switch queued := s.Device() == host && !s.Inline(); {
	case !c.hasUncheckedData():
		return noGuard
	case k == nil:
		return guardBefore
	case queued && c.deferFaults:
		return guardInQueue
	case queued:
		return guardBefore | guardInQueue // the caller may yet change what the kernel will read
	case !k.checksData:
		return guardBefore
	case s.Inline():
		return guardOnFailure
	case k.hostInputs.has(c.op.inputs, c.op.guarded) || c.readableOnHost(c.op.guarded):
		return guardBefore
	}
	return guardByFlag
}

// guardOnHost runs the op's guard, and has its input fetched first if need be.
func (c *Call) guardOnHost() error {
	values, err := c.fetch(c.op.guarded)
	if err != nil {
		return err
	}
	return c.runGuard(values)
}

func (c *Call) runGuard(values *view.Handle) error {
	if err := c.op.guard(c, asOperand(values), c.params); err != nil {
		return c.badArgument("%w", err)
	}
	return nil
}

// runWithFlag runs a device's kernel that checks its own data.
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
	if err := c.findFault(); err != nil {
		return err
	}
	return c.op.fault
}

// findFault has the host look for the bad value that raised a flag, so that the error is the same on every device.
func (c *Call) findFault() error {
	values, err := view.CloneFor(c.op.name, c.stream, host, c.inputs[c.op.guarded].View())
	if err != nil {
		return errors.Join(c.op.fault, err)
	}
	defer values.Release()
	return c.runGuard(values)
}
