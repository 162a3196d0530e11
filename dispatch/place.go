package dispatch

import (
	"fmt"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// A copyStep is a copy that the caller did not ask for. For an input, the kernel reads a dense copy in its place.
// For an output, the kernel writes a dense temporary, which is then copied to the result.
type copyStep struct {
	reason   copyReason
	output   bool
	index    int
	from, to *machine.Device
	bytes    int
}

// A copyReason is why the dispatcher copies an argument.
type copyReason uint8

const (
	transfer copyReason = iota
	fetch               // a download for the shape rule or the guard, which the kernel may use too
	scalar              // a host input of rank 0, for a kernel that wants it in device memory
	layout
	overlap
)

// counts reports whether a copy is one that Explain lists, Counts counts and Strict refuses.
func (s copyStep) counts() bool { return s.bytes > 0 && s.reason != scalar }

func (c *Call) describe(s copyStep) string {
	arguments := c.op.inputs
	if s.output {
		arguments = c.op.outputs
	}
	why := fmt.Sprintf("goes from %s to %s", s.from, s.to)
	switch s.reason {
	case layout:
		why = "is a strided view, and the kernel takes only dense operands"
	case overlap:
		why = "is copied, because a destination overlaps an input"
	}
	return fmt.Sprintf("%s %s (%d bytes)", label(arguments, s.index), why, s.bytes)
}

func (c *Call) inputCopy(reason copyReason, i int, to *machine.Device) copyStep {
	v := c.inputs[i].View()
	return copyStep{reason: reason, index: i, from: v.Device, to: to, bytes: v.Size()}
}

func (c *Call) outputCopy(reason copyReason, i int, from *machine.Device) copyStep {
	v := c.results[i].View()
	return copyStep{reason: reason, output: true, index: i, from: from, to: v.Device, bytes: v.Size()}
}

// placeArguments is the fourth step: it orders the guard, and lists the copies that give it and the kernel what they want.
func (c *Call) placeArguments() {
	c.guard, c.copies = c.guardOrderFor(c.kernel, c.runsOn), c.copyList[:0]
	defer func() { c.copyList = c.copies }()
	for _, f := range c.fetched {
		c.copies = append(c.copies, c.inputCopy(fetch, f.index, host))
	}
	guardsFirst := c.guard&guardBefore != 0
	for _, i := range c.op.guarded {
		if guardsFirst && c.guardFetches(i) {
			c.copies = append(c.copies, c.inputCopy(fetch, i, host))
		}
	}
	k, runs := c.kernel, c.runsOn.Device()
	if k == nil {
		return
	}
	var clobbered []int
	mayOverlap := c.mayOverlap()
	for i, h := range c.inputs {
		if h == nil {
			continue
		}
		switch v, want := h.View(), place(k.hostInputs.has(c.op.inputs, i), runs); {
		case v.Device == want && !k.strided && !v.Dense:
			c.copies = append(c.copies, c.inputCopy(layout, i, want))
		case v.Device == want:
			if mayOverlap && c.isClobbered(i) {
				clobbered = append(clobbered, i)
			}
		case want == host && (c.readableOnHost(i) || guardsFirst && c.guardFetches(i)):
		case !isHostScalar(v):
			c.copies = append(c.copies, c.inputCopy(transfer, i, want))
		case !k.byValue:
			c.copies = append(c.copies, c.inputCopy(scalar, i, want))
		}
	}
	for i, result := range c.results {
		switch want := place(k.hostOutputs.has(c.op.outputs, i), runs); {
		case want != result.View().Device:
			c.copies = append(c.copies, c.outputCopy(transfer, i, want))
		case !k.strided && !result.View().Dense:
			c.copies = append(c.copies, c.outputCopy(layout, i, want))
		}
	}
	if clobbered != nil {
		c.separate(clobbered)
	}
}

func (c *Call) isClobbered(input int) bool {
	for _, dst := range c.into() {
		if view.Near(c.inputs[input].View(), dst.View()) && c.clobbers(dst, input) {
			return true
		}
	}
	return false
}

// clobbers reports whether the kernel, in writing dst, could overwrite an input that is still needed.
func (c *Call) clobbers(dst *view.Handle, input int) bool {
	v := c.inputs[input].View()
	// An input that the kernel checks must survive it, so that a fault can be described.
	checked := c.op.guards(input) && c.guard&(guardOnFailure|guardByFlag) != 0
	if !checked && c.kernel.inPlace.has(c.op.inputs, input) && view.Same(v, dst.View()) {
		return false
	}
	return view.Overlap(v, dst.View())
}

// separate parts inputs from the destinations that overlap them, by copying whichever are smaller.
// A destination that is staged already overlaps nothing.
func (c *Call) separate(inputs []int) {
	staged := make([]bool, len(c.results))
	for _, step := range c.copies {
		if step.output {
			staged[step.index] = true
		}
	}
	var ofInputs, ofOutputs []copyStep
	chosen := make([]bool, len(c.results))
	for _, input := range inputs {
		needed := false
		for i, dst := range c.into() {
			if staged[i] || !c.clobbers(dst, input) {
				continue
			}
			if needed = true; !chosen[i] {
				chosen[i], ofOutputs = true, append(ofOutputs, c.outputCopy(overlap, i, dst.View().Device))
			}
		}
		if needed {
			ofInputs = append(ofInputs, c.inputCopy(overlap, input, c.inputs[input].View().Device))
		}
	}
	if bytesOf(ofOutputs) < bytesOf(ofInputs) {
		ofInputs = ofOutputs
	}
	c.copies = append(c.copies, ofInputs...)
}

// bytesOf adds in floating point, since broadcast views could overflow an int.
func bytesOf(steps []copyStep) (total float64) {
	for _, step := range steps {
		total += float64(step.bytes)
	}
	return total
}

func place(inHostMemory bool, d *machine.Device) *machine.Device {
	if inHostMemory {
		return host
	}
	return d
}

func isHostScalar(v *view.View) bool { return v.Rank == 0 && v.Device == host }
