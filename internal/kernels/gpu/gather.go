package gpu

import (
	"sync"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func registerGather(platform string) {
	for op, spread := range map[*dispatch.Op[opdef.GatherParams]]spreader{
		opdef.Gather:    spreadGather,
		opdef.TakeAlong: spreadTakeAlong,
	} {
		dispatch.Register(op, dispatch.Kernel[opdef.GatherParams]{
			Name:       platform + "/gather",
			Platform:   platform,
			Priority:   priority,
			Strided:    true,
			ChecksData: true,
			Run:        spread.run,
		})
	}
}

// spreadStrides are the strides of the input and the indices along each axis of the output.
type spreadStrides struct{ input, indices [tensor.MaxRank]int }

var spareStrides = sync.Pool{New: func() any { return new(spreadStrides) }}

// A spreader fills in s, which starts as zeros. The input stands still along the axes that the indices replace.
type spreader func(s *spreadStrides, input, indices []int, axis int)

func spreadGather(s *spreadStrides, input, indices []int, axis int) {
	copy(s.input[:], input[:axis])
	copy(s.input[axis+len(indices):], input[axis+1:])
	copy(s.indices[axis:], indices)
}

func spreadTakeAlong(s *spreadStrides, input, indices []int, axis int) {
	copy(s.input[:], input)
	s.input[axis] = 0
	copy(s.indices[:], indices)
}

func (spread spreader) run(c *dispatch.Call, p *opdef.GatherParams) error {
	output, input := c.Output(0), c.Input(0)
	src, indices := region(input), checkedIndices(c, c.Input(1))
	along := gpu.Axis{Dim: input.Shape()[p.Axis], Stride: src.Strides[p.Axis]}

	s := spareStrides.Get().(*spreadStrides)
	defer spareStrides.Put(s)
	*s = spreadStrides{}
	spread(s, src.Strides, indices.Strides, p.Axis)
	src.Strides, indices.Strides = s.input[:], s.indices[:]
	return gpu.QueueOf(c.Stream().Driver()).Gather(output.DType().Size(), output.Shape(), region(output), src, along, indices)
}
