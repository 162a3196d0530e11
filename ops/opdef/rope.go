package opdef

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// RoPEParams say which elements of a head make a pair.
type RoPEParams struct {
	Interleaved bool `attr:"interleaved,optional"` // pair i is (2i, 2i + 1), and not (i, i + R)
}

// RoPE takes input [..., heads, D], positions [...] and frequencies [R]. R can be 0, and a position negative.
var RoPE = dispatch.Define(dispatch.Definition[RoPEParams]{
	Name:    "RoPE",
	Inputs:  slices.Concat(oneInput, of("Index", "positions"), of("Float32", "frequencies")),
	Outputs: oneOutput,
	Types:   dispatch.Types{"T": tensor.FloatTypes, "Index": tensor.IndexTypes, "Float32": tensor.SetOf(tensor.F32)},
	Check:   checkRoPE,
})

func checkRoPE(c *dispatch.Check, _ *RoPEParams) error {
	shape, positions, frequencies := c.Input(0).Shape(), c.Input(1).Shape(), c.Input(2).Shape()
	if len(shape) < 2 || !slices.Equal(positions, shape[:len(shape)-2]) {
		return fmt.Errorf("input has shape %v and positions %v, want [..., heads, D] and [...]", shape, positions)
	}
	if depth := shape[len(shape)-1]; len(frequencies) != 1 || frequencies[0] > depth/2 {
		return fmt.Errorf("frequencies has shape %v, want a vector of at most %d, half of a head of %d", frequencies, depth/2, depth)
	}
	c.AddOutput(shape...)
	return nil
}
