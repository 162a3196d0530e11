package gpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/kernels/movement"
	"github.com/tenon/tenon/ops/opdef"
)

// Pad and Concat are a strided copy for each part of the output. Where the parts interleave closely, each
// copy would write scraps of every sector, and where the output is small, the launches are the whole cost.
// These kernels write it in one pass instead.
func registerOnePass(platform string) {
	target := movement.Target{Name: platform + "/one-pass", Platform: platform, Priority: priority + 1}
	pad, concat := movement.Kernel(target, padInOnePass), movement.Kernel(target, concatInOnePass)
	pad.Accepts, concat.Accepts = acceptsPad, acceptsConcat
	dispatch.Register(opdef.Pad, pad)
	dispatch.Register(opdef.Concat, concat)
}

// smallOutput is in bytes.
const smallOutput = 1 << 20

// longestRun returns the bytes of a part, lying together in the output, up to which one pass is the faster.
// It takes an element at a time: an H100 moves about 950 GB/s of single bytes that way, 1,750 of pairs,
// and 2,500 to 3,000 of anything wider.
func longestRun(width int) int {
	switch width {
	case 1:
		return 256
	case 2:
		return 640
	}
	return 4096
}

var (
	errNotDense = errors.New("it takes only dense operands")
	errLongRuns = errors.New("the parts are long enough to be copied one by one")
	errNoInput  = errors.New("the input is empty")
)

// suitsOnePass says why not, given how many elements of one part lie together in the output.
func suitsOnePass(c *dispatch.Call, run int) error {
	output := c.Output(0)
	width := output.DType().Size()
	if bytes := output.Len() * width; bytes > gpu.IndexLimit()/2 || bytes > smallOutput && run*width > longestRun(width) {
		return errLongRuns
	}
	dense := output.Dense()
	for i := range c.NumInputs() {
		dense = dense && (c.Input(i).Dense() || c.Input(i).Len() == 0)
	}
	if !dense {
		return errNotDense
	}
	return nil
}

func acceptsPad(c *dispatch.Call, p *opdef.PadParams) error {
	input := c.Input(0)
	if input.Len() == 0 {
		return errNoInput
	}
	axis := input.Rank() - 1
	for axis > 0 && p.Before[axis]+p.After[axis] == 0 {
		axis--
	}
	return suitsOnePass(c, lengthFrom(input, max(axis, 0)))
}

func padInOnePass(c *dispatch.Call, p *opdef.PadParams) error {
	mode := gpu.PadConstant
	switch p.Mode {
	case "edge":
		mode = gpu.PadEdge
	case "reflect":
		mode = gpu.PadReflect
	}
	return gpu.QueueOf(c.Stream().Driver()).Pad(denseArray(c.Output(0)), denseArray(c.Input(0)), p.Before, mode, p.Element())
}

func denseArray(o *dispatch.Operand) gpu.Dense {
	return gpu.Dense{Memory: o.Buffer().Driver(), Offset: o.Offset(), Shape: o.Shape()}
}

func acceptsConcat(c *dispatch.Call, p *opdef.ConcatParams) error {
	return suitsOnePass(c, lengthFrom(c.Output(0), p.Axis)/c.NumInputs())
}

func concatInOnePass(c *dispatch.Call, p *opdef.ConcatParams) error {
	matrix := func(o *dispatch.Operand) gpu.Matrix {
		return gpu.Matrix{Memory: o.Buffer().Driver(), Offset: o.Offset(), Columns: lengthFrom(o, p.Axis)}
	}
	q, output := gpu.QueueOf(c.Stream().Driver()), c.Output(0)
	dst := matrix(output)
	var space [gpu.MaxJoined]gpu.Matrix
	parts := space[:0]
	for i := range c.NumInputs() {
		if c.Input(i).Len() > 0 {
			parts = append(parts, matrix(c.Input(i)))
		}
		if len(parts) == 0 || len(parts) < gpu.MaxJoined && i < c.NumInputs()-1 {
			continue
		}
		if err := q.Join(output.DType().Size(), output.Len()/dst.Columns, dst, parts); err != nil {
			return err
		}
		for _, part := range parts {
			dst.Offset += part.Columns
		}
		parts = parts[:0]
	}
	return nil
}

// lengthFrom returns the number of elements in an operand's axes from the given one on.
func lengthFrom(o *dispatch.Operand, axis int) int {
	length := 1
	for _, dim := range o.Shape()[axis:] {
		length *= dim
	}
	return length
}
