package fused

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/tensor"
)

// These are the indices of the inputs of [RoPEScatter]. Cache i is at FirstCache + i, and takes the part at FirstPart + i.
const (
	ScatterIndices = iota
	RoPEPositions
	RoPEFrequencies
	FirstCache
	FirstPart         = FirstCache + MaxCaches
	PlainPart         = FirstPart + MaxCaches // goes to no cache
	RoPEScatterInputs = PlainPart + 1

	MaxCaches = 2
)

// RoPEScatterParams are those of [RoPEScatter].
type RoPEScatterParams struct {
	Interleaved bool
	Rotates     [MaxCaches]bool // the part gets RoPE on its way to the cache
}

// RoPEScatter is what a decoder does to q, k and v. It scatters one or two parts along the first axis of their caches, which
// have as many rows, by one vector of indices. Its outputs are those caches, and then the RoPE of the plain part if there is one.
// It has Scatter's name and guard, so that a bad index gives that op's error.
var RoPEScatter = dispatch.Define(dispatch.Definition[RoPEScatterParams]{
	Name: record.FusedPrefix + "Scatter",
	Inputs: []dispatch.Argument{
		{Name: "indices", Type: "T"}, {Name: "positions", Type: "T"}, {Name: "frequencies", Type: "T"},
		{Name: "cache0", Type: "T"}, optional("cache1"), optional("part0"), optional("part1"), optional("plain"),
	},
	Outputs: someOutputs, Types: dispatch.Types{"T": tensor.AllTypes},
	Check: func(*dispatch.Check, *RoPEScatterParams) error { return nil },
	Guard: dispatch.Guard[RoPEScatterParams]{Input: "indices", Fault: "indices holds an index outside the axis", Check: guardRows},
})

func guardRows(c *dispatch.Call, indices *dispatch.Operand, _ *RoPEScatterParams) error {
	shape := c.Input(FirstCache).Shape()
	for i := range indices.Len() {
		if index, rows := indices.Int(i), shape[0]; index < -rows || index >= rows {
			return fmt.Errorf("indices holds %d, want an index in [%d, %d) for axis 0 of shape %v", index, -rows, rows, shape)
		}
	}
	return nil
}
