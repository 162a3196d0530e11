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

	registerKernel(opdef.Slice, dispatch.Kernel[opdef.SliceParams]{
		Name:       platform + "/slice",
		Platform:   platform,
		Priority:   priority + 2,
		HostMemory: []string{"begin", "size"},
		Strided:    true,
		Run:        engine.Slice,
	})
	// Int32 data on the host is often a shape. Slicing it there uploads only the result.
	registerKernel(opdef.Slice, dispatch.Kernel[opdef.SliceParams]{
		Name:       platform + "/slice-on-host",
		Platform:   platform,
		Priority:   priority + 1,
		Types:      dispatch.Types{"T": tensor.SetOf(tensor.I32)},
		HostMemory: []string{"input", "begin", "size", "output"},
		Strided:    true,
		Run:        engine.Slice,
	})
	registerKernel(opdef.Slice, dispatch.Kernel[opdef.SliceParams]{
		Name:       platform + "/slice-device-offset",
		Platform:   platform,
		Priority:   priority,
		HostMemory: []string{"size"},
		Strided:    true,
		ChecksData: true,
		Run:        sliceAtDeviceOffset,
	})
}

// A windowCopier is a stream that copies from a place which only the device knows.
type windowCopier interface {
	CopyWindow(dst, src, begin gpu.Operand, scratch gpu.Arena, fault driver.Memory) error
}

func sliceAtDeviceOffset(c *dispatch.Call, p *opdef.SliceParams) error {
	if c.Input(1).Len() == 0 {
		return movement.Engine{}.Slice(c, p)
	}
	copier, ok := c.Stream().Driver().(windowCopier)
	if !ok {
		return errors.New("the driver cannot copy from an offset on the device")
	}
	return copier.CopyWindow(operand(c.Output(0)), operand(c.Input(0)), operand(c.Input(1)), arena(c), c.FaultFlag().Driver())
}
