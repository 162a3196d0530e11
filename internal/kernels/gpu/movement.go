package gpu

import (
	"errors"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/kernels/movement"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// RegisterMovement adds the kernels that need only a stream's strided copies, which the fake device has too.
func RegisterMovement(platform string) {
	engine := movement.Engine{Tier: isa.Best()}
	engine.Register(movement.Target{Name: platform + "/copy", Platform: platform, Priority: priority})

	dispatch.Register(opdef.Slice, dispatch.Kernel[opdef.SliceParams]{
		Name:       platform + "/slice",
		Platform:   platform,
		Priority:   priority + 2,
		HostMemory: []string{"begin", "size"},
		Strided:    true,
		Run:        engine.Slice,
	})
	// Int32 data on the host is often a shape. Slicing it there uploads only the result.
	dispatch.Register(opdef.Slice, dispatch.Kernel[opdef.SliceParams]{
		Name:       platform + "/slice-on-host",
		Platform:   platform,
		Priority:   priority + 1,
		Types:      dispatch.Types{"T": tensor.SetOf(tensor.I32)},
		HostMemory: []string{"input", "begin", "size", "output"},
		Strided:    true,
		Run:        engine.Slice,
	})
	dispatch.Register(opdef.Slice, dispatch.Kernel[opdef.SliceParams]{
		Name:       platform + "/slice-device-offset",
		Platform:   platform,
		Priority:   priority,
		HostMemory: []string{"size"},
		Strided:    true,
		ChecksData: true,
		Run:        sliceAtDeviceOffset,
	})
}

// An offsetCopier is a stream that copies a window whose start is in device memory.
type offsetCopier interface {
	// CopyAtOffset copies to dst the window of the given shape that starts at begin in src, whose own shape is bounds.
	// Begin is a vector of indices indexWidth bytes wide. If the window does not fit, nothing is copied,
	// and 1 is stored in fault unless that is nil.
	CopyAtOffset(width int, shape, bounds []int, dst, src driver.Region, indexWidth int, begin driver.Region, fault driver.Memory) error
}

func sliceAtDeviceOffset(c *dispatch.Call, p *opdef.SliceParams) error {
	output, input, begin := c.Output(0), c.Input(0), c.Input(1)
	if begin.Len() == 0 {
		return movement.Engine{}.Slice(c, p)
	}
	copier, ok := c.Stream().Driver().(offsetCopier)
	if !ok {
		return errors.New("the driver cannot copy from an offset on the device")
	}
	return copier.CopyAtOffset(output.DType().Size(), output.Shape(), input.Shape(),
		region(output), region(input), begin.DType().Size(), region(begin), c.FaultFlag().Driver())
}

// region returns an operand on the device in the driver's terms.
func region(o *dispatch.Operand) driver.Region {
	return driver.Region{Memory: o.Buffer().Driver(), Offset: o.Offset(), Strides: o.Strides()}
}
