package dispatch

import (
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// NumInputs returns the number of inputs, omitted ones included.
func (c *Call) NumInputs() int { return len(c.inputs) }

// Input returns the i'th input, or nil if it was omitted.
func (c *Call) Input(i int) *Operand { return (*Operand)(c.inputs[i]) }

// NumOutputs returns the number of outputs.
func (c *Call) NumOutputs() int { return len(c.results) }

// Output returns the i'th output.
func (c *Call) Output(i int) *Operand { return (*Operand)(c.outputs()[i]) }

// Stream returns the stream that a device's kernel queues its work on.
// The kernel must have finished with its host operands when it returns.
func (c *Call) Stream() *device.Stream { return (*device.Stream)(c.kernelStream()) }

func (c *Call) kernelStream() *machine.Stream {
	if c.runsOn == nil {
		return host.Stream()
	}
	return c.runsOn
}

// Scratch returns a dense operand of any content on the kernel's device. It lasts until the kernel's work has run.
func (c *Call) Scratch(dt tensor.DType, shape ...int) (*Operand, error) {
	v := view.View{Device: c.kernelStream().Device(), DType: uint8(dt), Width: dt.Size()}
	if v.Width == 0 {
		return nil, errs.Argumentf("scratch memory cannot hold %v", dt)
	}
	if err := v.SetDense(shape); err != nil {
		return nil, err
	}
	h, err := c.temporary(&v)
	if err == nil && v.Len > 0 {
		err = c.kernelStream().Before(h.View().Buffer, machine.Write)
	}
	if err != nil {
		return nil, err
	}
	c.scratch = append(c.scratch, h)
	return (*Operand)(h), nil
}

// FaultFlag is for a kernel with [Kernel.ChecksData]. It returns nil if the guarded input has been checked already.
// Otherwise it returns four bytes of device memory. On meeting a bad value the kernel must store an int32 other than
// 0 there, and touch nothing outside its operands. The caller then gets the guard's own error.
func (c *Call) FaultFlag() *device.Buffer { return (*device.Buffer)(c.flag) }

// temporary gives a dense view storage for the length of the call.
func (c *Call) temporary(v *view.View) (*view.Handle, error) {
	h, s := view.NewHandle(v), c.stream
	if v.Device == host {
		s = host.Stream()
	}
	c.indirect, c.owned = true, append(c.owned, h)
	return h, h.View().Alloc(s)
}
