package gpu

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// operand returns o, which is on the device or omitted, as the families of kernels take it.
func operand(o *dispatch.Operand) gpu.Operand {
	if o == nil {
		return gpu.Operand{}
	}
	region := driver.Region{Memory: memoryOf(o), Offset: o.Offset(), Strides: o.Strides()}
	return gpu.Operand{Region: region, Shape: o.Shape(), DType: o.DType()}
}

// memoryOf returns nil for an operand that is omitted or empty.
func memoryOf(o *dispatch.Operand) driver.Memory {
	if o == nil || o.Len() == 0 {
		return nil
	}
	return o.Buffer().Driver()
}

func queue(c *dispatch.Call) *gpu.Queue { return gpu.QueueOf(c.Stream().Driver()) }

func arena(c *dispatch.Call) gpu.Arena { return gpu.Arena{Source: scratchSource{c}} }

type scratchSource struct{ call *dispatch.Call }

func (s scratchSource) Alloc(size int) (driver.Memory, error) {
	o, err := s.call.Scratch(tensor.U8, size)
	return memoryOf(o), err
}
