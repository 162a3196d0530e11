package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

var sumSplits = declare(gpu.Module{Name: "conv_sum_splits", Source: "sum_splits.cl"}, "sum_splits", tensor.FloatTypes)

// splitK divides a sum of some length into splits, so that its tiles become up to so many groups.
// A split's length is a multiple of grain, and its terms are within [gpu.SplitAccumLength].
func (c *convolution) splitK(length, termsEach, grain, tiles, groups int) (splits, splitLength int) {
	longest := c.splitAccumLength() / (termsEach * grain) * grain
	splits = max(groups/tiles, numeric.CeilDiv(length, longest), 1)
	splitLength = max(numeric.CeilDiv(length, splits*grain), 1) * grain
	return max(numeric.CeilDiv(length, splitLength), 1), splitLength
}

func (c *convolution) splitAccumLength() int { return gpu.SplitAccumLength(c.DType.Size(), c.terms()) }

// inPieces runs a convolution with long sums on so few places at a time that their splits stay within [gpu.PartialLimit].
func (c *convolution) inPieces() error {
	mostSplits := 2 * numeric.CeilDiv(c.terms(), c.splitAccumLength()) // a grain may leave a split half empty
	// The pieces are copies of c, and share the memory of an arena that has been reset.
	c.Scratch.Reset()
	return c.halveUntil(max(gpu.PartialLimit()/(mostSplits*c.dst.Shape[1]), 1))
}

func (c convolution) halveUntil(places int) error {
	if c.dst.Len() <= places*c.dst.Shape[1] {
		c.Scratch.Reset()
		return c.inTiles()
	}
	axis := 0
	for axis == 1 || c.dst.Shape[axis] == 1 {
		axis++
	}
	half := numeric.CeilDiv(c.dst.Shape[axis], 2)
	if err := c.narrowed(axis, 0, half).halveUntil(places); err != nil {
		return err
	}
	return c.narrowed(axis, half, c.dst.Shape[axis]-half).halveUntil(places)
}

// narrowed returns the convolution that makes some of the images, rows or columns of the output.
func (c convolution) narrowed(axis, first, count int) convolution {
	c.dst = c.dst.Narrow(axis, first, count)
	if axis == 0 {
		c.src = c.src.Narrow(0, first, count)
		return c
	}
	start := first*c.Strides[axis-2] - c.Pads[axis-2]
	skipped := min(max(start, 0), c.src.Shape[axis])
	c.src, c.Pads[axis-2] = c.src.Narrow(axis, skipped, c.src.Shape[axis]-skipped), max(-start, 0)
	return c
}

// inSplits calls launch with memory for the splits, which it then adds up, or with nil if there is only one.
func (c *convolution) inSplits(l *layer, splits int, launch func(splits driver.Memory) error) error {
	if splits == 1 {
		return launch(nil)
	}
	f, err := c.function(sumSplits)
	if err != nil {
		return err
	}
	outputs := c.dst.Len()
	memory, err := c.Scratch.Alloc(splits * outputs * max(c.DType.Size(), 4))
	if err != nil {
		return err
	}
	if err := launch(memory); err != nil {
		return err
	}
	p := struct {
		layer
		splits, outputs uint32
	}{*l, uint32(splits), uint32(outputs)}
	return gpu.Launch(c.Queue, f, numeric.CeilDiv(outputs, f.GroupSize), &p, c.dst.Memory, memory, c.Bias.Memory, c.Residual)
}
