package dispatch

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// resolved is the record of a call that has been checked, and whose device, kernel and copies have been chosen.
// Only resolve writes it. An eager call then executes it, and Explain prints it.
type resolved struct {
	op      *op
	params  unsafe.Pointer
	results []*view.Handle // the destinations, or the shapes of the outputs that are yet to be allocated

	kernel *kernel // nil if the outputs are empty
	guard  guardOrder
	placement
}

// A placement says where a call runs, and what is copied for that. It is zero for the usual call on the host.
type placement struct {
	device  *machine.Device // where the outputs end
	stream  *machine.Stream // of that device
	runsOn  *machine.Stream // stream, or the host's default stream for a fallback
	copies  []copyStep
	scratch int // bytes that the kernel has declared
}

var errEnvironment = isa.Err()

// resolve takes the first four steps of a call. It allocates no output, and copies only what the shape rule reads.
func (c *Call) resolve(opts []Option) error {
	if errEnvironment != nil {
		return c.failed(errEnvironment)
	}
	if len(opts) == 1 && opts[0].kind == intoOne {
		c.hasInto, c.destinations = true, 1
		c.results = append(c.results, (*view.Handle)(opts[0].ref))
	} else if err := c.apply(opts); err != nil {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	// The fast path is for operands that are all on the host, with no work queued on them, and need no copy.
	if c.slow {
		return c.resolveSlowly()
	}
	k := c.lastUsed.kernel
	if !c.remembers(global, host) {
		k = c.lookUpOnHost()
	}
	if k == nil || c.strided && !k.strided || k.scratch != nil || !c.hasInto && c.nothingToCompute() {
		return c.resolveSlowly()
	}
	c.kernel = k
	if c.op.guarded != nil {
		if c.guard = noGuard; !c.unguarded {
			c.guard = c.guardOrderFor(k, host.Stream())
		}
	}
	if c.mayOverlap() && c.anyClobbered() {
		return c.resolveSlowly()
	}
	return nil
}

func (c *Call) lookUpOnHost() *kernel {
	if observed.Load() {
		return nil
	}
	if k := c.firstKernel(host); k != nil {
		return k
	}
	return c.bestKernel(host)
}

func (c *Call) resolveSlowly() error {
	c.slow = true
	if err := c.chooseDevice(); err != nil {
		return err
	}
	return c.resolveOnDevice()
}

// mayOverlap is a quick test that is true whenever an input overlaps a destination.
func (c *Call) mayOverlap() bool {
	if c.destinations != 1 {
		return c.hasInto
	}
	for _, h := range c.inputs {
		if h != nil && view.Near(h.View(), c.results[0].View()) {
			return true
		}
	}
	return false
}

func (c *Call) anyClobbered() bool {
	for i, h := range c.inputs {
		if h != nil && c.isClobbered(i) {
			return true
		}
	}
	return false
}

// resolveOnDevice takes steps three and four, once the device is known.
func (c *Call) resolveOnDevice() error {
	c.kernel, c.runsOn, c.copies, c.scratch = nil, c.stream, nil, 0
	if c.nothingToCompute() {
		if err := c.checkKernelName(); err != nil {
			return err
		}
		c.placeArguments()
	} else if !c.placeForFirstKernel() {
		if err := c.chooseKernel(); err != nil {
			return err
		}
		c.placeArguments()
	}
	if c.kernel != nil && c.kernel.scratch != nil {
		c.scratch = c.kernel.scratch(c, c.params)
	}
	if c.strict {
		return c.checkStrict()
	}
	return nil
}

// placeForFirstKernel reports whether the kernel of the highest priority needs no copy. Then no other can win.
func (c *Call) placeForFirstKernel() bool {
	if c.kernel = c.firstKernel(c.device); c.kernel == nil {
		return false
	}
	if c.placeArguments(); len(c.copies) > 0 {
		c.copies = nil
		return false
	}
	return true
}

func (c *Call) nothingToCompute() bool {
	for _, result := range c.results {
		if result.View().Len > 0 {
			return false
		}
	}
	return true
}

// fallsBack reports whether the kernel is the host's, because the device has none.
func (r *resolved) fallsBack() bool { return r.runsOn != r.stream }

func (c *Call) checkStrict() error {
	if c.fallsBack() {
		return c.failed(errs.Newf(errs.ErrStrict, "Strict forbids running on the host, and %s has no kernel for %s:%s",
			c.device, c.signature(), c.candidateList()))
	}
	if i := slices.IndexFunc(c.copies, copyStep.counts); i >= 0 {
		return c.errStrict(c.copies[i])
	}
	return nil
}

func (c *Call) errStrict(step copyStep) error {
	return c.failed(errs.Newf(errs.ErrStrict, "Strict forbids a copy: %s", c.describe(step)))
}
