package gpu

import (
	"errors"
	"sync"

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

	registerKernel(opdef.Slice, movement.WithPacked(dispatch.Kernel[opdef.SliceParams]{
		Name:       platform + "/slice",
		Platform:   platform,
		Priority:   priority + 2,
		HostMemory: []string{"begin", "size"},
		Strided:    true,
		Run:        engine.Slice,
	}))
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
	registerKernel(opdef.Slice, movement.WithPacked(dispatch.Kernel[opdef.SliceParams]{
		Name:       platform + "/slice-device-offset",
		Platform:   platform,
		Priority:   priority,
		HostMemory: []string{"size"},
		Strided:    true,
		ChecksData: true,
		Accepts:    acceptsDeviceOffset,
		Run:        sliceAtDeviceOffset,
	}))
}

var errPartOfRow = errors.New("it takes only whole rows of a block dtype")

// acceptsDeviceOffset declines a begin that would have to be converted to blocks. That of a whole row can only be 0.
func acceptsDeviceOffset(c *dispatch.Call, _ *opdef.SliceParams) error {
	if input, last := c.Input(0), c.Input(0).Rank()-1; movement.Blocked(input) && input.Shape()[last] != c.Output(0).Shape()[last] {
		return errPartOfRow
	}
	return nil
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
	return move(c, func(dst, src gpu.Operand) error {
		return copier.CopyWindow(dst, src, operand(c.Input(1)), arena(c), c.FaultFlag().Driver())
	})
}

var wordOperands = sync.Pool{New: func() any { return new([2]movement.Words) }}

// move calls run with a call's output and its first input. If they hold blocks, it gets those as small integers.
func move(c *dispatch.Call, run func(dst, src gpu.Operand) error) error {
	dst, src := c.Output(0), c.Input(0)
	if movement.Blocked(src) {
		words := wordOperands.Get().(*[2]movement.Words)
		defer wordOperands.Put(words)
		defer clear(words[:]) // or the pool would keep the buffers alive
		dst, src = words[0].Of(dst), words[1].Of(src)
	}
	return run(operand(dst), operand(src))
}
