package dispatch

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// chooseDevice is the second step of a call.
func (c *Call) chooseDevice() error {
	var d *machine.Device
	if c.onHost && !c.hasOn {
		c.on = host.Stream()
	}
	if c.on != nil {
		d = c.on.Device()
	}
	for i, dst := range c.into() {
		at := dst.View().Device
		if d != nil && at != d {
			return c.badArgument("the destination for %s is on %s, want it on %s with the rest of On and Into", label(c.op.outputs, i), at, d)
		}
		d = at
	}
	switch {
	case d != nil:
	case c.scattered:
		return c.errScattered()
	case len(c.preferred) > 0:
		var err error
		if d, err = c.preferredDevice(); err != nil {
			return err
		}
	case c.home != nil:
		d = c.home
	default:
		d = host
	}
	c.device, c.stream = d, c.on
	if c.on == nil {
		c.stream = d.Stream()
	}
	for _, result := range c.results[c.destinations:] {
		result.View().Device = d
	}
	return nil
}

func (c *Call) errScattered() error {
	var places []string
	for i, h := range c.inputs {
		if h != nil && h.View().Device != host {
			places = append(places, label(c.op.inputs, i)+" on "+h.View().Device.Name())
		}
	}
	return c.badArgument("the inputs are on several devices (%s); choose one with On or Into", strings.Join(places, ", "))
}

func (c *Call) preferredDevice() (*machine.Device, error) {
	var present *machine.Device
	var absences []error
	for _, name := range c.preferred {
		d, err := c.home, error(nil)
		if d == nil || d.Platform() != name {
			d, err = machine.Open(name)
		}
		switch {
		case errors.Is(err, errs.ErrArgument):
			return nil, c.failed(err)
		case err != nil:
			absences = append(absences, err)
		case c.bestKernel(d) != nil:
			return d, nil
		case present == nil:
			present = d
		}
	}
	if present == nil {
		return nil, c.failed(errs.Newf(errs.ErrNoKernel, "no preferred device is present: %w", errors.Join(absences...)))
	}
	return present, nil
}

// chooseKernel is the third step.
func (c *Call) chooseKernel() error {
	if c.kernel = c.bestKernel(c.device); c.kernel != nil {
		return nil
	}
	if c.device != host {
		if c.kernel = c.bestKernel(host); c.kernel != nil {
			c.runsOn = host.Stream()
			return nil
		}
	}
	return c.errNoKernel()
}

// checkKernelName refuses a name that no kernel has, for a call that will run none.
func (c *Call) checkKernelName() error {
	named := func(k *kernel) bool {
		return k.name == c.kernelName && (k.platform == c.device.Platform() || k.platform == host.Platform())
	}
	if c.hasKernel && !slices.ContainsFunc(c.registry().kernelsOf(c.op), named) {
		return c.errNoKernel()
	}
	return nil
}

// lastKernel spares a pooled Call the table's lookup, as long as its dtypes, device and registry stay the same.
type lastKernel struct {
	tables *[][]*table
	device *machine.Device
	types  [maxTypeVariables]tensor.DType
	kernel *kernel
}

func (c *Call) remembers(r *Registry, d *machine.Device) bool {
	return c.lastUsed.types == c.types && c.lastUsed.device == d && c.lastUsed.tables == r.tables.Load()
}

// firstKernel returns the device's kernel of the highest priority for the call's dtypes.
// It returns nil if there is none, or if the choice depends on more than those.
func (c *Call) firstKernel(d *machine.Device) *kernel {
	r := c.registry()
	if c.hasKernel {
		return nil
	}
	if c.remembers(r, d) {
		return c.lastUsed.kernel
	}
	r.table(c.op, d) // building it replaces the tables
	tables := r.tables.Load()
	if observed.Load() {
		return nil // a kernel that is remembered takes the fast path
	}
	for _, k := range r.table(c.op, d).byType[c.types[0]] {
		if c.mismatchedVariable(k) < 0 {
			if k.accepts != nil {
				return nil
			}
			c.lastUsed = lastKernel{tables, d, c.types, k}
			return k
		}
	}
	return nil
}

// bestKernel returns the kernel of a device that wins, or nil.
func (c *Call) bestKernel(d *machine.Device) (best *kernel) {
	least := math.MaxInt
	for _, k := range c.registry().table(c.op, d).byType[c.types[0]] {
		if c.mismatchedVariable(k) >= 0 || c.hasKernel && k.name != c.kernelName {
			continue
		}
		moved := 0 // every kernel of the host wants the same things in the same place
		if d != host {
			moved = c.bytesMoved(k, d.Stream())
		}
		if best != nil && moved >= least || k.accepts != nil && c.declined(k, d) != nil {
			continue
		}
		if best, least = k, moved; moved == 0 {
			break
		}
	}
	return best
}

func (c *Call) mismatchedVariable(k *kernel) int {
	for i := range c.op.variables {
		if !k.types[i].Has(c.types[i]) {
			return i
		}
	}
	return -1
}

// declined asks a kernel of a device whether it takes the call.
func (c *Call) declined(k *kernel, d *machine.Device) error {
	chosen := c.runsOn
	c.runsOn = d.Stream()
	reason := k.accepts(c, c.params)
	c.runsOn = chosen
	return reason
}

// bytesMoved returns what must cross between host and devices if k runs on s.
func (c *Call) bytesMoved(k *kernel, s *machine.Stream) int {
	moved, runs := 0, s.Device()
	add := func(v *view.View) { moved += min(v.Size(), math.MaxInt-moved) }
	for i, h := range c.inputs {
		if h == nil {
			continue
		}
		switch v, want := h.View(), place(k.hostInputs.has(c.op.inputs, i), runs); {
		case v.Device != want && !isHostScalar(v) && (want != host || !c.readableOnHost(i)):
			add(v)
		case c.guardFetches(i) && c.guardOrderFor(k, s) == guardBefore:
			add(v)
		}
	}
	for i, h := range c.results {
		ends := h.View().Device
		if c.device == nil { // Prefer is still choosing
			ends = runs
		}
		if place(k.hostOutputs.has(c.op.outputs, i), runs) != ends {
			add(h.View())
		}
	}
	return moved
}
