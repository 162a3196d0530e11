package gpu

import (
	"errors"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/gpu"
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

// A windowCopier is a stream with the method of [gpu.Queue] that copies from a place which only the device knows.
type windowCopier interface {
	CopyWindow(width int, shape []int, dst driver.Region, src gpu.Window) error
}

func sliceAtDeviceOffset(c *dispatch.Call, p *opdef.SliceParams) error {
	output, input, begin := c.Output(0), c.Input(0), c.Input(1)
	if begin.Len() == 0 {
		return movement.Engine{}.Slice(c, p)
	}
	copier, ok := c.Stream().Driver().(windowCopier)
	if !ok {
		return errors.New("the driver cannot copy from an offset on the device")
	}
	scratch, err := c.Scratch(tensor.I64)
	if err != nil {
		return err
	}
	return copier.CopyWindow(output.DType().Size(), output.Shape(), region(output), gpu.Window{
		Region: region(input), Dims: input.Shape(), Begin: checkedIndices(c, begin), Scratch: scratch.Buffer().Driver(),
	})
}

// checkedIndices returns the operand that the call's guard is about.
func checkedIndices(c *dispatch.Call, o *dispatch.Operand) gpu.Indices {
	return gpu.Indices{Region: region(o), Width: o.DType().Size(), Fault: c.FaultFlag().Driver()}
}

// region returns an operand on the device in the driver's terms.
func region(o *dispatch.Operand) driver.Region {
	return driver.Region{Memory: o.Buffer().Driver(), Offset: o.Offset(), Strides: o.Strides()}
}
