package dispatch

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/errs"
	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/view"
)

// run takes a call through its five steps. If it succeeds, the caller owns c.results.
func (c *Call) run(opts []Option) error {
	if err := c.prepare(opts); err != nil {
		return err
	}
	for _, dst := range c.into {
		dst.MarkDestination()
	}
	err := c.execute()
	if err != nil && !c.hasInto {
		for _, result := range c.results {
			result.View().Free()
		}
	}
	return err
}

// prepare takes the first two steps.
func (c *Call) prepare(opts []Option) error {
	if err := isa.Err(); err != nil {
		return c.failed(err)
	}
	if err := c.apply(opts); err != nil {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	if err := c.chooseDevice(); err != nil {
		return err
	}
	for _, result := range c.results[len(c.into):] {
		result.View().Device = c.device
	}
	return nil
}

func (c *Call) execute() error {
	if c.nothingToCompute() {
		return c.executeEmpty()
	}
	if err := c.chooseKernel(); err != nil {
		return err
	}
	if verbose {
		c.logDispatch()
	}
	if c.home != nil || c.queued || !c.stream.Inline() || !c.inPlaceAlready() {
		return c.executeInOrder()
	}
	// Everything is on the host, at rest and in place. The caller's handles keep it alive.
	if c.guarding() {
		if err := c.runGuard(); err != nil {
			return err
		}
	}
	if err := c.allocateResults(); err != nil {
		return err
	}
	return c.runKernel()
}

func (c *Call) nothingToCompute() bool {
	for _, result := range c.results {
		if result.View().Len > 0 {
			return false
		}
	}
	return true
}

func (c *Call) executeEmpty() error {
	if err := c.stream.Enter(); err != nil {
		return c.failed(err)
	}
	defer c.stream.Leave()
	if c.guarding() {
		if err := c.guardOnHost(); err != nil {
			return err
		}
	}
	return c.allocateResults()
}

func (c *Call) allocateResults() error {
	for _, result := range c.results[len(c.into):] {
		if err := result.View().Alloc(c.stream); err != nil {
			return c.failed(err)
		}
		result.Activate()
	}
	return nil
}

func (c *Call) runKernel() error {
	if err := c.kernel.run(c, c.params); err != nil {
		return fmt.Errorf("%s: kernel %s: %w", c.op.name, c.kernel.name, err)
	}
	return nil
}

// executeInOrder takes the last two steps when something must be copied, or waited for.
func (c *Call) executeInOrder() error {
	if err := c.stream.Enter(); err != nil {
		return c.failed(err)
	}
	defer c.stream.Leave()
	if err := c.permitFallback(); err != nil {
		return err
	}
	if c.guardsFirst() {
		if err := c.guardOnHost(); err != nil {
			return err
		}
		// The caller may yet change what a queued host kernel will read, so that one is guarded again.
		c.unguarded = !c.queuesOnHost()
	}
	if err := c.allocateResults(); err != nil {
		return err
	}
	if err := c.placeArguments(); err != nil {
		return err
	}
	if err := c.eachBuffer(c.awaitBuffer); err != nil {
		return c.failed(err)
	}
	var err error
	switch {
	case c.queuesOnHost():
		c.queueOnHost()
	case c.guarding():
		err = c.runWithFlag()
	default:
		err = c.runKernel()
	}
	_ = c.eachBuffer(c.noteBuffer) // even a failed kernel may have queued some work
	if err != nil {
		return err
	}
	return c.deliver()
}

func (c *Call) queuesOnHost() bool { return c.device == host && !c.stream.Inline() }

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

func (c *Call) permitFallback() error {
	switch {
	case !c.fallsBack():
	case c.strict:
		return c.failed(errs.Newf(errs.ErrStrict, "Strict forbids running on the host, and %s has no kernel for %s:%s",
			c.device, c.signature(), c.candidateList()))
	case c.report == nil:
		c.registry.counters.fallbacks.Add(1)
		c.logFallback()
	}
	return nil
}

func (c *Call) eachBuffer(visit func(*machine.Buffer, machine.Access) error) error {
	for kind, handles := range [...][]*view.Handle{c.inputs, c.outputs, c.scratch} {
		for _, h := range handles {
			if h != nil && h.View().Buffer != nil {
				if err := visit(h.View().Buffer, machine.Access(kind > 0)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// accessor returns the stream on which the kernel uses a buffer. A device's kernel uses host memory before it returns.
func (c *Call) accessor(b *machine.Buffer) *machine.Stream {
	if b.Device() == c.runsOn.Device() {
		return c.runsOn
	}
	return host.Stream()
}

func (c *Call) awaitBuffer(b *machine.Buffer, access machine.Access) error {
	return c.accessor(b).Before(b, access)
}

func (c *Call) noteBuffer(b *machine.Buffer, access machine.Access) error {
	c.accessor(b).After(b, access)
	return nil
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
	values, err := view.Clone(c.stream, host, c.inputs[c.op.guarded].View())
	if err != nil {
		return errors.Join(c.op.fault, err)
	}
	defer values.Release()
	if err := c.op.guard(c, (*Operand)(values), c.params); err != nil {
		return c.badArgument("%w", err)
	}
	return c.op.fault
}

// queueOnHost leaves the kernel to a host stream. The task has references of its own,
// since the caller may release its tensors at once.
func (c *Call) queueOnHost() {
	c.detached = true // the task uses its parameters and literals
	task := &Call{op: c.op, params: c.params, state: c.state}
	task.stream, task.runsOn = host.Stream(), host.Stream()
	share := func(handles []*view.Handle) []*view.Handle {
		shared := make([]*view.Handle, len(handles))
		for i, h := range handles {
			if h != nil {
				shared[i] = h.Derive(h.View())
				task.owned = append(task.owned, shared[i])
			}
		}
		return shared
	}
	task.inputs, task.outputs = share(c.inputs), share(c.outputs)
	stream := c.stream
	stream.Queue(func() error {
		defer task.releaseOwned()
		if task.guarding() {
			if err := task.runGuard(); err != nil {
				stream.Defer(err)
				return nil
			}
		}
		return task.runKernel()
	})
}
