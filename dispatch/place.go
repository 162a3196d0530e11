package dispatch

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// A copyReason is why the dispatcher copies an argument.
type copyReason uint8

const (
	transfer copyReason = iota
	layout
	overlap
)

// permit comes before every copy that the caller did not ask for. It refuses, reports or counts it.
func (c *Call) permit(reason copyReason, name string, from *view.View, to *machine.Device) error {
	if c.report == nil && !c.strict {
		c.registry().counters.countCopy(from, to)
		return nil
	}
	description := [...]string{
		transfer: fmt.Sprintf("%s goes from %s to %s", name, from.Device, to),
		layout:   name + " is a strided view, and the kernel takes only dense operands",
		overlap:  name + " is copied, because a destination overlaps an input",
	}[reason] + fmt.Sprintf(" (%d bytes)", from.Size())
	if c.report != nil {
		c.report.Copies = append(c.report.Copies, description)
	}
	if c.strict {
		return c.failed(errs.Newf(errs.ErrStrict, "Strict forbids a copy: %s", description))
	}
	return nil
}

// clobbered reports whether the kernel could overwrite an input before it has read it.
func (c *Call) clobbered(input int) bool {
	v := c.inputs[input].View()
	for i, dst := range c.into() {
		if !view.Near(v, dst.View()) || c.outputs()[i] != dst || !view.Overlap(v, dst.View()) {
			continue
		}
		// An input that the kernel checks must survive it, so that a fault can be described.
		checked := input == c.op.guarded && v.Device != host && c.guarding()
		if checked || !c.kernel.inPlace.has(c.op.inputs, input) || !view.Same(v, dst.View()) {
			return true
		}
	}
	return false
}

// placedFor reports whether the fourth step would plainly have nothing to do for a kernel of the chosen device.
func (c *Call) placedFor(k *kernel) bool {
	if k.hostOutputs != 0 || c.strided && !k.strided || len(c.fetched) > 0 {
		return false
	}
	for i, h := range c.inputs {
		if h == nil {
			continue
		}
		v := h.View()
		if v.Device != place(k.hostInputs.has(c.op.inputs, i), c.device) && (!k.byValue || !isHostScalar(v)) {
			return false
		}
	}
	for _, dst := range c.into() {
		for _, h := range c.inputs {
			if h != nil && view.Near(h.View(), dst.View()) {
				return false
			}
		}
	}
	return true
}

// placeArguments is the fourth step.
func (c *Call) placeArguments() error {
	runs := c.runsOn.Device()
	for i, h := range c.inputs {
		if h != nil {
			if err := c.placeInput(i, place(c.kernel.hostInputs.has(c.op.inputs, i), runs)); err != nil {
				return err
			}
		}
	}
	for i, result := range c.results {
		var err error
		switch want := place(c.kernel.hostOutputs.has(c.op.outputs, i), runs); {
		case want != c.device:
			err = c.stageOutput(transfer, i, want)
		case !c.kernel.strided && !result.View().Dense:
			err = c.stageOutput(layout, i, want)
		}
		if err != nil {
			return err
		}
	}
	return c.separate()
}

func (c *Call) placeInput(i int, want *machine.Device) error {
	if given := c.given(i); given.View().Device == want {
		c.inputs[i] = given
	}
	switch v := c.inputs[i].View(); {
	case v.Device == want && (c.kernel.strided || v.Dense):
		return nil
	case v.Device == want:
		return c.copyInput(layout, i, want)
	case isHostScalar(v) && c.kernel.byValue:
		return nil
	}
	return c.copyInput(transfer, i, want)
}

func (c *Call) copyInput(reason copyReason, i int, to *machine.Device) error {
	v := c.inputs[i].View()
	if v.Len > 0 && (reason != transfer || !isHostScalar(v)) {
		if err := c.permit(reason, label(c.op.inputs, i), v, to); err != nil {
			return err
		}
	}
	h, err := c.standIn(v, to)
	if err == nil && c.report == nil {
		err = view.CopyFor(c.op.name, c.stream, h.View(), v)
	}
	c.inputs[i] = h
	return c.wrap(err)
}

// stageOutput has the kernel write to a temporary, which deliver copies to the result.
func (c *Call) stageOutput(reason copyReason, i int, at *machine.Device) error {
	h, err := c.standIn(c.results[i].View(), at)
	if err != nil {
		return c.failed(err)
	}
	if c.staged == nil {
		c.staged = slices.Clone(c.results)
	}
	c.staged[i] = h
	if h.View().Len == 0 {
		return nil
	}
	return c.permit(reason, label(c.op.outputs, i), h.View(), c.device)
}

// standIn returns a dense temporary like v, which for Explain has no storage.
func (c *Call) standIn(v *view.View, d *machine.Device) (*view.Handle, error) {
	like := v.Like(d)
	if c.report != nil {
		return view.NewSpec(&like), nil
	}
	return c.temporary(&like)
}

// separate parts the inputs from the destinations that overlap them, by copying whichever are smaller.
func (c *Call) separate() error {
	inputBytes, outputBytes := 0, 0
	for i, h := range c.inputs {
		if h != nil && c.clobbered(i) {
			inputBytes += min(h.View().Size(), machine.MaxBytes/len(c.inputs))
		}
	}
	if inputBytes == 0 {
		return nil
	}
	for _, dst := range c.into() {
		outputBytes += dst.View().Size()
	}
	for i, dst := range c.into() {
		if outputBytes < inputBytes && c.outputs()[i] == dst {
			if err := c.stageOutput(overlap, i, c.device); err != nil {
				return err
			}
		}
	}
	for i, h := range c.inputs {
		if h != nil && c.clobbered(i) {
			if err := c.copyInput(overlap, i, c.device); err != nil {
				return err
			}
		}
	}
	return nil
}

// deliver copies the outputs that were staged to the results.
func (c *Call) deliver() error {
	for i, result := range c.results {
		if staged := c.outputs()[i]; staged != result {
			if err := view.CopyFor(c.op.name, c.stream, result.View(), staged.View()); err != nil {
				return c.failed(err)
			}
		}
	}
	return nil
}
