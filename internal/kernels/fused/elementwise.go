// Package fused defines the ops that a plan makes out of several recorded ones. Their kernels are registered like any
// others, but only plans call them: see record.NewFused. Where a device has none, or it declines, the steps stay apart.
package fused

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/tensor"
)

// A Chain is a list of elementwise ops, computed in one pass with the very bits that they give one by one.
// Its values are numbered: first the call's inputs, and then the result of each node.
type Chain struct {
	Nodes   []Node
	Outputs []int // the value that each of the call's outputs gets
}

// A Node is one op of a chain. None has a guard to run.
type Node struct {
	Row   *table.Row
	Args  []int        // earlier values, in the order of the op's inputs
	DType tensor.DType // of its last argument, which chooses among the row's formulas
}

// Elementwise computes a chain. Its outputs have one shape, to which its inputs broadcast.
// An input may be the very same view as any output, so a kernel reads all of an element's inputs before it writes.
var Elementwise = define[Chain]("Elementwise",
	[]dispatch.Argument{{Name: "inputs", Type: "T", Variadic: true}}, []dispatch.Argument{{Name: "outputs", Type: "T", Variadic: true}})

func define[P any](name string, inputs, outputs []dispatch.Argument) *dispatch.Op[P] {
	return dispatch.Define(dispatch.Definition[P]{
		Name: record.FusedPrefix + name, Inputs: inputs, Outputs: outputs, Types: dispatch.Types{"T": tensor.AllTypes},
		Check: func(*dispatch.Check, *P) error { return nil }, // the ops that it is made of were checked
	})
}
