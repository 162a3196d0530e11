package dispatch

import (
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

const scratchAlignment = 256

// Scratch returns a dense operand of any content on the kernel's device. It lasts until the kernel's work has run.
// It comes from the memory that [Kernel.Scratch] has declared, while that lasts.
func (c *Call) Scratch(dt tensor.DType, shape ...int) (*Operand, error) {
	v := view.View{Device: c.kernelStream().Device(), DType: uint8(dt), Width: dt.Size()}
	if v.Width == 0 {
		return nil, errs.Argumentf("scratch memory cannot hold %v", dt)
	}
	if err := v.SetDense(shape); err != nil {
		return nil, err
	}
	if c.reserved != nil && v.Len > 0 && c.usedScratch%v.Width == 0 && v.Size() <= c.scratch-c.usedScratch {
		v.Offset = c.usedScratch / v.Width
		v.Attach(c.reserved.View().Buffer)
		c.usedScratch += numeric.RoundUp(v.Size(), scratchAlignment)
		return asOperand(view.NewHandle(&v)), nil
	}
	var h *view.Handle
	var err error
	if c.bound != nil && v.Len > 0 {
		h, err = c.bound.takeScratch(&v)
	} else if h, err = c.newTemporary(v); err == nil && v.Len > 0 {
		err = c.kernelStream().Before(h.View().Buffer, machine.Write)
	}
	if err != nil {
		return nil, err
	}
	c.temporary = append(c.temporary, h)
	return asOperand(h), nil
}

// reserveScratch allocates what the kernel has declared.
func (c *Call) reserveScratch() error {
	c.reserved, c.usedScratch = nil, 0
	o, err := c.Scratch(tensor.U8, c.scratch)
	if err == nil {
		c.reserved = &o.handle
	}
	return err
}

// newTemporary gives a dense view storage for the length of the call.
func (c *Call) newTemporary(v view.View) (*view.Handle, error) {
	h := view.NewHandle(&v)
	c.owned = append(c.owned, h)
	return h, h.View().Alloc(c.streamOf(v.Device))
}

// streamOf returns the stream to allocate for on the call's device or the host.
func (c *Call) streamOf(d *machine.Device) *machine.Stream {
	if d == host {
		return host.Stream()
	}
	return c.stream
}
