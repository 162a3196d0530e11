package dispatch

import (
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/machine"
)

// NumInputs returns the number of inputs, omitted ones included.
func (c *Call) NumInputs() int { return len(c.inputs) }

// Input returns the i'th input, or nil if it was omitted.
func (c *Call) Input(i int) *Operand { return asOperand(c.inputs[i]) }

// NumOutputs returns the number of outputs.
func (c *Call) NumOutputs() int { return len(c.results) }

// Output returns the i'th output.
func (c *Call) Output(i int) *Operand { return asOperand(c.outputs()[i]) }

// Stream returns the stream that a device's kernel queues its work on.
// The kernel must have finished with its host operands when it returns.
func (c *Call) Stream() *device.Stream { return (*device.Stream)(c.kernelStream()) }

func (c *Call) kernelStream() *machine.Stream {
	if c.runsOn == nil {
		return host.Stream()
	}
	return c.runsOn
}

// FaultFlag is for a kernel with [Kernel.ChecksData]. It returns nil if the guarded input has been checked already.
// Otherwise it returns four bytes of device memory. On meeting a bad value the kernel must store an int32 other than
// 0 there, and touch nothing outside its operands. The caller then gets the guard's own error.
func (c *Call) FaultFlag() *device.Buffer { return (*device.Buffer)(c.flag) }
