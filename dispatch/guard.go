package dispatch

import (
	"errors"
	"slices"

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
	return !c.unguarded && slices.ContainsFunc(c.op.guarded, c.hasValues)
}

func (c *Call) hasValues(input int) bool {
	return c.inputs[input] != nil && c.inputs[input].View().Len > 0
}

// guardFetches reports whether running the guard on the host takes a download of an input.
func (c *Call) guardFetches(input int) bool {
	return c.op.guards(input) && c.hasValues(input) && !c.readableOnHost(input)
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
	}
	for _, i := range c.op.guarded {
		if c.guardFetches(i) && !k.hostInputs.has(c.op.inputs, i) {
			return guardByFlag
		}
	}
	return guardBefore
}

// guardOnHost runs the op's guard, and has its inputs fetched first if need be.
func (c *Call) guardOnHost() error { return c.guardCopies(c.fetch) }

// guardCopies runs the op's guard with a copy on the host in place of each of its inputs.
func (c *Call) guardCopies(onHost func(input int) (*view.Handle, error)) (err error) {
	var others [maxGuarded]*view.Handle
	for n, i := range c.op.guarded {
		if others[n] = c.inputs[i]; c.hasValues(i) {
			if others[n], err = onHost(i); err != nil {
				return err
			}
		}
	}
	swap := func() {
		for n, i := range c.op.guarded {
			c.inputs[i], others[n] = others[n], c.inputs[i]
		}
	}
	swap()
	defer swap()
	return c.runGuard()
}

// runGuard runs the op's guard on inputs that are on the host.
func (c *Call) runGuard() error {
	if err := c.op.guard(c, c.Input(c.op.guarded[0]), c.params); err != nil {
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
	return c.guardCopies(func(input int) (*view.Handle, error) {
		values, err := view.CloneFor(c.op.name, c.stream, host, c.inputs[input].View())
		if err != nil {
			return nil, errors.Join(c.op.fault, err)
		}
		c.owned = append(c.owned, values)
		return values, nil
	})
}
