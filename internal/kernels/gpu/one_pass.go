package gpu

import (
	"errors"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
	copies "github.com/tenon/tenon/internal/kernels/movement"
	"github.com/tenon/tenon/ops/opdef"
)

// Pad and Concat are a strided copy for each part of the output. Where the parts interleave closely, each
// copy would write scraps of every sector, and where the output is small, the launches are the whole cost.
// These kernels write it in one pass instead.
func registerOnePass(platform string) {
	target := copies.Target{Name: platform + "/one-pass", Platform: platform, Priority: priority + 1}
	pad, concat := copies.Kernel(target, padInOnePass), copies.Kernel(target, concatInOnePass)
	pad.Accepts, concat.Accepts = acceptsPad, acceptsConcat
	registerKernel(opdef.Pad, pad)
	registerKernel(opdef.Concat, concat)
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

// suitsOnePass returns the reason to decline a call, or nil, given how many elements of one part lie together in the output.
func suitsOnePass(c *dispatch.Call, run int) error {
	output := c.Output(0)
	width := output.DType().Size()
	if bytes := output.Len() * width; bytes > gpu.IndexLimit()/2 || bytes > smallOutput && run*width > longestRun(width) {
		return errLongRuns
	}
	dense := output.Dense()
	for i := range c.NumInputs() {
		dense = dense && c.Input(i).Dense()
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
	mode := movement.PadConstant
	switch p.Mode {
	case "edge":
		mode = movement.PadEdge
	case "reflect":
		mode = movement.PadReflect
	}
	return movement.Pad(queue(c), operand(c.Output(0)), operand(c.Input(0)), p.Before, mode, p.Element())
}

func acceptsConcat(c *dispatch.Call, p *opdef.ConcatParams) error {
	return suitsOnePass(c, lengthFrom(c.Output(0), p.Axis)/c.NumInputs())
}

func concatInOnePass(c *dispatch.Call, p *opdef.ConcatParams) error {
	return movement.Concat(queue(c), operand(c.Output(0)), p.Axis, c.NumInputs(), func(i int) gpu.Operand { return operand(c.Input(i)) })
}

func lengthFrom(o *dispatch.Operand, axis int) int {
	return (&gpu.Operand{Shape: o.Shape()}).LenFrom(axis)
}
