package conv

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

var sumParts = declare(gpu.Module{Name: "conv_sum_parts", Source: "sum_parts.cl"}, "sum_parts", floats[:])

// cut divides a sum of some length into parts, so that its tiles become up to resident groups for each compute unit.
// A part's length is a multiple of grain.
func (c *convolution) cut(length, grain, tiles, resident int) (parts, partLength int) {
	parts = max(resident*c.computeUnits()/tiles, 1)
	partLength = max(gpu.CeilDiv(length, parts*grain), 1) * grain
	return max(gpu.CeilDiv(length, partLength), 1), partLength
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
	outputs := c.dst.len()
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
	return gpu.Launch(c.Queue, f, gpu.CeilDiv(outputs, f.GroupSize), &p, c.dst.Memory, memory, c.Bias)
}
