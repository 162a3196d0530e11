// Package reduce computes, on the host, the ops that work along lines of an array: folds, searches, running sums,
// Softmax, the norms, TopK and Sort.
//
// A line is the elements that differ only in the reduced axes. A call groups lines into panels and cuts each panel
// into segments, so that one segment of one panel, a tile, fits the L1 cache (plan.go). An op is a few sweeps of
// a panel, each applying a pass of internal/simd/reduce to every tile and joining the totals pairwise (sweep.go).
// A tile that the passes cannot use where it lies, because of its layout or its dtype, is staged (stage.go).
// A line whose totals overflow or underflow is computed again in float64 (redo.go).
//
// Tiles and the order of joins depend on the shapes and strides alone, so results do not depend on threads.
package reduce

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/tensor"
)

// An Array is an operand: the address of its element [0, …, 0], and its stride in elements on each axis of the input.
// A result that has one element to a line ignores the strides of the reduced axes, and a weight those of the others.
type Array struct {
	Data    unsafe.Pointer
	Strides [loop.MaxRank]int
}

// An Input is the array to reduce. Unless an op says otherwise, it is not empty.
type Input struct {
	Array
	Tier    isa.Tier
	DType   tensor.DType
	Rank    int
	Shape   [loop.MaxRank]int
	Reduced [loop.MaxRank]bool
}

// An Op is a function of each line.
type Op struct {
	panel func(w *worker) // computes the current panel

	ordered bool // whether positions in a line matter; then one axis is reduced
	indexes bool // whether results are positions, as int64
	maps    bool // whether there is a result for every element, not one for each line
	narrow  bool // whether its passes read narrow integers as they are
	widens  bool // whether bools and integers give 64-bit results
	serial  bool // whether a line's tiles must be visited in order
	folds   bool // whether it is one sweep of a pass that merges its own totals
	centres bool // whether it is LayerNorm
	short   int  // the length under which lines are better transposed to lie side by side
	cost    int  // of an element, roughly, in reads of one
}

// Run sets dst to op's results for x. For an op with a result for every element, dst may be the very same view as x.
// It shares no memory with an input otherwise.
func (op *Op) Run(dst *Array, x *Input) { op.RunWeighted(dst, x, nil, nil, 0) }

// RunWeighted is Run for the norms. bias can be nil.
func (op *Op) RunWeighted(dst *Array, x *Input, scale, bias *Array, epsilon float64) {
	w := newWorker(nil)
	w.own.epsilon, w.own.divisor = epsilon, 0
	w.own.make(op, x, [...]*Array{source: &x.Array, result: dst, scales: scale, biases: bias})
	w.runPlan()
	w.release()
}
