// Package attention computes scaled dot-product attention on the host, in memory that does not grow with the sequences.
//
// The queries that share a key head are cut into panels. Each panel goes through the keys a block at a time, and keeps the
// state of an online softmax: for each query the greatest score so far, the sum of the weights, and the weighted sum
// of the values. Blocks depend on the shapes alone, so the result is the same at any thread count.
//
// A key is hidden from a query if their score is -Inf, as causality and masks make it whatever the product was.
// Nothing at a hidden key reaches the result (hidden.go).
//
// A matrix unit can do the two products of bfloat16, for which the weights are rounded to that dtype (unit.go).
package attention

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	simd "github.com/tenon/tenon/internal/simd/attention"
	matrixunit "github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/tensor"
)

// A Problem describes Out = Softmax(Q·Kᵀ·Scale + Mask)·V.
type Problem struct {
	Tier  isa.Tier
	DType tensor.DType        // a float type
	Unit  *matrixunit.Kernels // nil, or for bfloat16 a matrix unit of the tier, which then multiplies wide panels

	Batch, Heads, KeyHeads int // Heads is a multiple of KeyHeads
	Queries, Keys          int
	Depth, ValueDepth      int

	Q    Array // [Batch, Heads, Queries, Depth]
	K    Array // [Batch, KeyHeads, Keys, Depth]
	V    Array // [Batch, KeyHeads, Keys, ValueDepth]
	Mask Array // [Batch, Heads, Queries, Keys]
	Out  Array // [Batch, Heads, Queries, ValueDepth]; it shares no element with the others

	MaskType tensor.DType // Bool, which is true where a query attends, DType, or 0 for no mask
	Causal   bool         // query i sees the keys up to i + Keys - Queries
	Scale    float64

	CacheType tensor.DType // of K and V, or 0 for DType
	pages     pageTable
}

// computed returns the type that the arithmetic is done in.
func (p *Problem) computed() tensor.DType { return simd.Computed(max(p.DType, p.CacheType)) }

// An Array is a view of rank 4. Its strides are in elements, and of any sign.
type Array struct {
	Data    unsafe.Pointer // element [0, 0, 0, 0]
	Strides [4]int
}

// at returns the address of an element of some size.
func (a *Array) at(size, batch, head, row, column int) unsafe.Pointer {
	return unsafe.Add(a.Data, size*(batch*a.Strides[0]+head*a.Strides[1]+row*a.Strides[2]+column*a.Strides[3]))
}

// Run computes p.Out. A query whose keys are all masked gives zeros.
func (p *Problem) Run() {
	switch {
	case p.Batch == 0 || p.Heads == 0 || p.Queries == 0 || p.ValueDepth == 0:
	case p.computed() == tensor.F64:
		run[float64](p, &doubleWorkers)
	default:
		run[float32](p, &singleWorkers)
	}
}
