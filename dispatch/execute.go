package dispatch

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// run executes a resolved call, or records it. If it succeeds, the caller owns c.results.
func (c *Call) run() (err error) {
	for _, dst := range c.into() {
		dst.MarkDestination()
	}
	switch {
	case c.slow && c.tape != nil:
		return c.record()
	case c.slow:
		err = c.execute()
	default: // the record has no placement, and the caller's handles keep everything alive
		if c.guard == guardBefore {
			err = c.runGuard()
		}
		if err == nil && !c.hasInto {
			err = c.allocateResults(host.Stream())
		}
		if err == nil {
			if err = c.kernel.run(c, c.params); err != nil {
				err = c.kernelFailed(err)
			}
		}
	}
	if err != nil && !c.hasInto {
		for _, result := range c.results {
			result.View().Free()
		}
	}
	return err
}

// execute is the fifth step: it does what the record says.
func (c *Call) execute() error {
	if err := c.stream.Enter(); err != nil {
		return c.failed(err)
	}
	defer c.stream.Leave()
	if c.kernel != nil && observed.Load() {
		c.observe()
	}
	if c.fallsBack() {
		c.registry().counters.fallbacks.Add(1)
		if c.bound == nil { // a plan's step was logged when it was recorded
			c.logFallback()
		}
	}
	if c.guard&guardBefore != 0 {
		if err := c.guardOnHost(); err != nil {
			return err
		}
	}
	if err := c.allocateResults(c.stream); err != nil || c.kernel == nil {
		return err
	}
	if err := c.copyIn(); err != nil {
		return c.failed(err)
	}
	if err := c.runInOrder(); err != nil {
		return err
	}
	return c.copyOut()
}

func (c *Call) allocateResults(s *machine.Stream) error {
	for _, result := range c.results[c.destinations:] {
		if err := result.View().Alloc(s); err != nil {
			return c.failed(err)
		}
		result.Activate()
	}
	return nil
}

// copyIn gives the kernel the copies of its inputs, and the temporaries for its outputs.
func (c *Call) copyIn() error {
	for _, step := range c.copies {
		if step.reason == fetch {
			if place(c.kernel.hostInputs.has(c.op.inputs, step.index), c.runsOn.Device()) == host {
				c.inputs[step.index] = c.hostCopy(step.index)
			}
			continue
		}
		c.count(step)
		if step.output {
			h, err := c.newTemporary(c.results[step.index].View().Like(step.from))
			if err != nil {
				return err
			}
			if c.staged == nil {
				c.staged = slices.Clone(c.results)
			}
			c.staged[step.index] = h
			continue
		}
		v := c.inputs[step.index].View()
		h, err := c.newTemporary(v.Like(step.to))
		if err == nil {
			err = view.CopyFor(c.op.name, c.stream, h.View(), v)
		}
		if err != nil {
			return err
		}
		c.inputs[step.index] = h
	}
	return nil
}

// copyOut copies the outputs that were staged to the results.
func (c *Call) copyOut() error {
	for i, staged := range c.staged {
		if result := c.results[i]; staged != result {
			if err := view.CopyFor(c.op.name, c.stream, result.View(), staged.View()); err != nil {
				return c.failed(err)
			}
		}
	}
	return nil
}

// runInOrder runs or queues the kernel, after other streams' work on its operands.
func (c *Call) runInOrder() error {
	err := c.await(c.inputs, machine.Read)
	if err == nil {
		err = c.await(c.outputs(), machine.Write)
	}
	if err != nil {
		return c.failed(err)
	}
	switch {
	case c.device == host && !c.stream.Inline():
		c.queueOnHost()
	case c.guard == guardByFlag && c.bound == nil: // a plan has one flag for all its steps
		err = c.runWithFlag()
	default:
		err = c.runKernel()
	}
	// Even a failed kernel may have queued some work.
	c.note(c.inputs, machine.Read)
	c.note(c.outputs(), machine.Write)
	c.note(c.temporary, machine.Write)
	return err
}

func (c *Call) runKernel() error {
	if c.span != nil {
		c.span.Begin(c.runsOn)
		defer c.span.End()
	}
	if c.scratch > 0 {
		if err := c.reserveScratch(); err != nil {
			return c.failed(err)
		}
	}
	var err error
	if c.bound != nil && c.bound.prepared != nil {
		err = c.bound.prepared(c)
	} else {
		err = c.kernel.run(c, c.params)
	}
	if err != nil {
		return c.kernelFailed(err)
	}
	return nil
}

func (c *Call) kernelFailed(err error) error {
	if c.guard == guardOnFailure {
		if fault := c.runGuard(); fault != nil {
			return fault
		}
	}
	return c.errKernel(err)
}

func (c *Call) errKernel(err error) error {
	return fmt.Errorf("%s: kernel %s: %w", c.op.name, c.kernel.name, err)
}

// await orders the kernel after other streams' work on some operands.
// A device's kernel uses host memory before it returns, so for that it is the caller who waits.
func (c *Call) await(operands []*view.Handle, access machine.Access) error {
	for _, h := range operands {
		if h == nil || h.View().Buffer == nil || !h.View().Buffer.Queued() {
			continue
		}
		s := c.runsOn
		if h.View().Device != s.Device() {
			s = host.Stream()
		}
		if err := s.Before(h.View().Buffer, access); err != nil {
			return err
		}
	}
	return nil
}

// note tells later work about the kernel's use of some operands.
func (c *Call) note(operands []*view.Handle, access machine.Access) {
	for _, h := range operands {
		if h != nil && h.View().Buffer != nil && h.View().Device == c.runsOn.Device() {
			c.runsOn.After(h.View().Buffer, access)
		}
	}
}

// queueOnHost leaves the kernel to a host stream. The task has references of its own,
// since the caller may release its tensors at once.
func (c *Call) queueOnHost() {
	c.detached = true // the task uses its parameters and literals
	task := &Call{callState: c.callState, resolved: c.resolved}
	task.placement = placement{scratch: c.scratch}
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
	task.inputs, task.results = share(c.inputs), share(c.outputs())
	if c.span != nil {
		c.span.Begin(c.runsOn)
		defer c.span.End()
	}
	stream := c.stream
	stream.Queue(func() error {
		defer task.releaseOwned()
		if task.guard&guardInQueue != 0 {
			if err := task.runGuard(); err != nil {
				stream.Defer(err)
				return nil
			}
		}
		return task.runKernel()
	})
}
