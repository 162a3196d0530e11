package dispatch

import (
	"github.com/tenon/tenon/internal/core/view"
)

// The direct path is for the usual call on the host: every operand is there, not empty, and at rest, and nothing
// needs a copy. Steps two to four then come down to a few comparisons, and the caller's handles keep everything alive.

// directKernel returns the kernel for a checked call, or nil if the call cannot take the direct path.
func (c *Call) directKernel() *kernel {
	if c.indirect {
		return nil
	}
	k := c.lastUsed.kernel
	if !c.remembers(global, host) {
		k = c.lookUpDirect()
	}
	if k == nil || c.strided && !k.strided {
		return nil
	}
	if c.destinations != 1 {
		return c.ifOnlyInPlace(k)
	}
	dst := c.results[0]
	dst.MarkDestination()
	for _, h := range c.inputs {
		if h != nil && view.Near(h.View(), dst.View()) {
			return c.ifOnlyInPlace(k)
		}
	}
	return k
}

// ifOnlyInPlace returns k, unless an input comes near a destination that k cannot take it as.
func (c *Call) ifOnlyInPlace(k *kernel) *kernel {
	for _, dst := range c.into() {
		dst.MarkDestination()
		for i, h := range c.inputs {
			if h != nil && view.Near(h.View(), dst.View()) && (!k.inPlace.has(c.op.inputs, i) || !view.Same(h.View(), dst.View())) {
				return nil
			}
		}
	}
	return k
}

func (c *Call) lookUpDirect() *kernel {
	if observed.Load() {
		return nil
	}
	if k := c.firstKernel(host); k != nil {
		return k
	}
	return c.bestKernel(host)
}

func (c *Call) runDirect(k *kernel) error {
	if !k.checksData && c.guarding() {
		if err := c.runGuard(); err != nil {
			return err
		}
	}
	if !c.hasInto {
		if err := c.allocateResults(host.Stream()); err != nil {
			return err
		}
	}
	err := k.run(c, c.params)
	if err == nil {
		return nil
	}
	if k.checksData && c.guarding() {
		if fault := c.runGuard(); fault != nil {
			return fault
		}
	}
	return c.kernelFailed(k, err)
}
