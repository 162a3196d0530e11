package gpu

import (
	"errors"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu/movement"
	kernels "github.com/tenon/tenon/internal/kernels/movement"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// registerScatter adds the kernels that write at places which only the device knows.
func registerScatter(platform string) {
	for op, along := range map[*dispatch.Op[opdef.ScatterParams]]bool{opdef.Scatter: false, opdef.PutAlong: true} {
		registerKernel(op, dispatch.Kernel[opdef.ScatterParams]{
			Name: platform + "/scatter", Platform: platform, Priority: priority, Strided: true, ChecksData: true,
			InPlace: []string{"input"}, Accepts: acceptScatter,
			Run: func(c *dispatch.Call, p *opdef.ScatterParams) error { return scatter(c, p, along) },
		})
	}
	registerKernel(opdef.SliceUpdate, dispatch.Kernel[opdef.SliceUpdateParams]{
		Name: platform + "/update-device-offset", Platform: platform, Priority: priority - 1, Strided: true, ChecksData: true,
		InPlace: []string{"input"}, Extensions: []string{opdef.UnreadBegin}, Run: updateAtDeviceOffset,
	})
}

var errScatterNeedsFP64 = errors.New(`combining float64 needs the feature "fp64"`)

func acceptScatter(c *dispatch.Call, p *opdef.ScatterParams) error {
	if c.Input(0).DType() == tensor.F64 && p.Combine != "none" && !slices.Contains(queue(c).DeviceInfo().Features, "fp64") {
		return errScatterNeedsFP64
	}
	return nil
}

func scatter(c *dispatch.Call, p *opdef.ScatterParams, along bool) error {
	var s loop.Scatter
	indices, updates, err := kernels.Engine{}.StartScatter(c, p, along, &s)
	if err != nil || s.Count == 0 {
		return err
	}
	return movement.Scatter(queue(c), &s, operand(c.Output(0)), operand(updates), operand(indices), arena(c), c.FaultFlag().Driver())
}

func updateAtDeviceOffset(c *dispatch.Call, p *opdef.SliceUpdateParams) error {
	if !p.Unread {
		return kernels.Engine{}.SliceUpdate(c, p)
	}
	if err := (kernels.Engine{}).CopyInput(c); err != nil {
		return err
	}
	return movement.UpdateWindow(queue(c), operand(c.Output(0)), operand(c.Input(1)), operand(c.Input(2)), c.FaultFlag().Driver())
}
