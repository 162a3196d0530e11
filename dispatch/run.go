package dispatch

import (
	"fmt"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// run takes a call through its five steps. If it succeeds, the caller owns c.results.
func (c *Call) run(opts []Option) error {
	if errEnvironment != nil {
		return c.failed(errEnvironment)
	}
	if len(opts) == 1 && opts[0].kind == intoOne {
		c.hasInto, c.destinations = true, 1
		c.results = append(c.results, (*view.Handle)(opts[0].ref))
	} else if err := c.apply(opts); err != nil {
		return err
	}
	err := c.check()
	if err != nil {
		return err
	}
	if k := c.directKernel(); k != nil {
		err = c.runDirect(k)
	} else {
		err = c.runIndirect()
	}
	if err != nil && !c.hasInto {
		for _, result := range c.results {
			result.View().Free()
		}
	}
	return err
}

var errEnvironment = isa.Err()

// runIndirect takes the last four steps.
func (c *Call) runIndirect() error {
	c.indirect = true
	if err := c.chooseDevice(); err != nil {
		return err
	}
	for _, dst := range c.into() {
		dst.MarkDestination()
	}
	if err := c.stream.Enter(); err != nil {
		return c.failed(err)
	}
	defer c.stream.Leave()
	if c.nothingToCompute() {
		return c.executeEmpty()
	}
	if err := c.chooseKernel(); err != nil {
		return err
	}
	if observed.Load() {
		c.observe()
	}
	return c.execute()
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
	if err := c.checkKernelName(); err != nil {
		return err
	}
	if c.guarding() {
		if err := c.guardOnHost(); err != nil {
			return err
		}
	}
	return c.allocateResults(c.stream)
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

func (c *Call) runKernel() error {
	if c.span != nil {
		c.span.Begin(c.runsOn)
		defer c.span.End()
	}
	if err := c.kernel.run(c, c.params); err != nil {
		return c.kernelFailed(c.kernel, err)
	}
	return nil
}

func (c *Call) kernelFailed(k *kernel, err error) error {
	return fmt.Errorf("%s: kernel %s: %w", c.op.name, k.name, err)
}

// execute takes the last two steps.
func (c *Call) execute() error {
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
	if err := c.allocateResults(c.stream); err != nil {
		return err
	}
	if !c.placed && (c.fallsBack() || !c.placedFor(c.kernel)) {
		if err := c.placeArguments(); err != nil {
			return err
		}
	}
	err := c.await(c.inputs, machine.Read)
	if err == nil {
		err = c.await(c.outputs(), machine.Write)
	}
	if err != nil {
		return c.failed(err)
	}
	switch {
	case c.queuesOnHost():
		c.queueOnHost()
	case c.guarding():
		err = c.runWithFlag()
	default:
		err = c.runKernel()
	}
	// Even a failed kernel may have queued some work.
	c.note(c.inputs, machine.Read)
	c.note(c.outputs(), machine.Write)
	c.note(c.scratch, machine.Write)
	if err != nil || c.staged == nil {
		return err
	}
	return c.deliver()
}

func (c *Call) queuesOnHost() bool { return c.device == host && !c.stream.Inline() }

func (c *Call) permitFallback() error {
	switch {
	case !c.fallsBack():
	case c.strict:
		return c.failed(errs.Newf(errs.ErrStrict, "Strict forbids running on the host, and %s has no kernel for %s:%s",
			c.device, c.signature(), c.candidateList()))
	case c.report == nil:
		c.registry().counters.fallbacks.Add(1)
		c.logFallback()
	}
	return nil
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
	task := &Call{op: c.op, params: c.params, tally: c.tally}
	task.kernel = c.kernel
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
		if task.guarding() {
			if err := task.runGuard(); err != nil {
				stream.Defer(err)
				return nil
			}
		}
		return task.runKernel()
	})
}
