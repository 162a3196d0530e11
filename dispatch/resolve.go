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
	if !c.slow && c.resolveOnHost() {
		return nil
	}
	c.slow = true
	if err := c.chooseDevice(); err != nil {
		return err
	}
	return c.resolveOnDevice()
}

// resolveOnHost is the fast path of steps two to four, for operands that are all on the host with no work queued on them.
// It reports whether the call needs no placement.
func (c *Call) resolveOnHost() bool {
	k := c.lastUsed.kernel
	if !c.remembers(global, host) {
		if observed.Load() {
			return false
		}
		if k = c.firstKernel(host); k == nil {
			k = c.bestKernel(host)
		}
	}
	if k == nil || c.strided && !k.strided || k.scratch != nil || !c.hasInto && c.nothingToCompute() {
		return false
	}
	c.kernel, c.guard = k, noGuard
	if c.hasUncheckedData() {
		c.guard = c.guardOrderFor(k, host.Stream())
	}
	for _, dst := range c.into() {
		for _, h := range c.inputs {
			if h != nil && view.Near(h.View(), dst.View()) {
				return !c.anyClobbered()
			}
		}
	}
	return true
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
	c.kernel, c.runsOn, c.copies, c.scratch = nil, c.stream, c.copyList[:0], 0
	var err error
	if c.nothingToCompute() {
		err = c.checkKernelName()
	} else {
		err = c.chooseKernel()
	}
	if err != nil {
		return err
	}
	c.guard = c.guardOrderFor(c.kernel, c.runsOn)
	c.placeArguments()
	c.copyList = c.copies
	if c.kernel != nil && c.kernel.scratch != nil {
		c.scratch = c.kernel.scratch(c, c.params)
	}
	if c.strict {
		return c.checkStrict()
	}
	return nil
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
