package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

var sumParts = declare(gpu.Module{Name: "conv_sum_parts", Source: "sum_parts.cl"}, "sum_parts", floats[:])

// cut divides a sum of some length into parts, so that its tiles become up to resident groups for each compute unit.
// A part's length is a multiple of grain, and its terms are within [gpu.PartChain].
func (c *convolution) cut(length, termsEach, grain, tiles, resident int) (parts, partLength int) {
	longest := c.partChain() / (termsEach * grain) * grain
	parts = max(resident*c.computeUnits()/tiles, numeric.CeilDiv(length, longest), 1)
	partLength = max(numeric.CeilDiv(length, parts*grain), 1) * grain
	return max(numeric.CeilDiv(length, partLength), 1), partLength
}

func (c *convolution) partChain() int { return gpu.PartChain(c.DType.Size(), c.terms()) }

// inPieces runs a convolution with long sums on so few places at a time that their parts stay within [gpu.PartialLimit].
func (c *convolution) inPieces() error {
	mostParts := 2 * numeric.CeilDiv(c.terms(), c.partChain()) // a grain may leave a part half empty
	c.Scratch.Reset()                                          // so that the pieces, which are copies of c, share its blocks
	return c.halveUntil(max(gpu.PartialLimit()/(mostParts*c.dst.Shape[1]), 1))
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

// inParts calls launch with memory for the parts, which it then adds up, or with nil if there is only one.
func (c *convolution) inParts(l *layer, parts int, launch func(parts driver.Memory) error) error {
	if parts == 1 {
		return launch(nil)
	}
	f, err := c.function(sumParts)
	if err != nil {
		return err
	}
	outputs := c.dst.Len()
	memory, err := c.Scratch.Alloc(parts * outputs * max(c.DType.Size(), 4))
	if err != nil {
		return err
	}
	if err := launch(memory); err != nil {
		return err
	}
	p := struct {
		layer
		parts, outputs uint32
	}{*l, uint32(parts), uint32(outputs)}
	return gpu.Launch(c.Queue, f, numeric.CeilDiv(outputs, f.GroupSize), &p, c.dst.Memory, memory, c.Bias.Memory)
}
