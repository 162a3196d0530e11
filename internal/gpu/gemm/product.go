// Package gemm multiplies matrices on CUDA and OpenCL devices.
//
// A product takes the first of these kernels that suits it:
//
//	wgmma   half types on Hopper, unless the product is small; a factor that is not aligned is first packed
//	dots    small float32 layers: many narrow blocks, with k divided among the work-items of each
//	skinny  few rows or few columns: the larger factor is read once, straight from memory
//	tensor  half types on CUDA's tensor cores; a factor that is not aligned is first packed, in blocks
//	tiled   everything else
//
// Where the result is too small to occupy the device, or a sum too long for its accumulators, k is split,
// and sum_splits finishes.
package gemm

import (
	"errors"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// The operands of a [Product], as numbered in its Matrices and its Batch.
const (
	Out = iota
	A
	B
)

// A Matrix has element j of line i at i·Line + j·Step from its origin, counted in elements.
type Matrix struct {
	Memory     driver.Memory
	Line, Step int
}

// A Product is Out = Activation(A·Bᵀ + Bias) for each index of a batch, where A is M×K and B is N×K.
// Only K may be 0.
type Product struct {
	DType    tensor.DType
	M, N, K  int
	Matrices [3]Matrix
	Batch    loop.Nest // gives the origins of the matrices

	HasBias    bool
	Bias       Matrix // its Line or its Step is 0
	BiasOrigin int
	Activation gpu.Activation

	// Other is an array that is combined with the results. It has Out's strides, and may be Out itself.
	Combine    numeric.Combine
	Other      driver.Memory
	OtherShift int // its origin less Out's
}

// Simplify merges the batch's axes, and makes one tall product of those that share B.
// It sets to 0 the strides of axes of length 1. Call it before anything else.
func (p *Product) Simplify() {
	p.Batch.Merge()
	out, a, last := &p.Matrices[Out], &p.Matrices[A], p.Batch.Rank-1
	count, strides := p.Batch.Shape[last], &p.Batch.Strides
	follows := p.M == 1 || strides[Out][last] == p.M*out.Line && strides[A][last] == p.M*a.Line
	if count > 1 && strides[B][last] == 0 && p.Bias.Line == 0 && follows && count*p.M <= gpu.IndexLimit() {
		if p.M == 1 {
			out.Line, a.Line = strides[Out][last], strides[A][last]
		}
		p.M, p.Batch.Shape[last] = p.M*count, 1
		p.Batch.Merge()
	}
	for operand := range p.Matrices {
		lines, steps := p.Size(operand)
		if lines == 1 {
			p.Matrices[operand].Line = 0
		}
		if steps <= 1 {
			p.Matrices[operand].Step = 0
		}
	}
}

// Size returns the number of an operand's lines, and their length.
func (p *Product) Size(operand int) (lines, steps int) {
	switch operand {
	case A:
		return p.M, p.K
	case B:
		return p.N, p.K
	}
	return p.M, p.N
}

var errTooLarge = errors.New("a dimension, or the number of blocks in the result, is past 32-bit indices")

// Fits returns an error if the kernels cannot count p's work. Offsets and strides may have any size.
func (p *Product) Fits() error {
	const smallestTile = 8
	if max(p.M, p.N, p.K, p.blocks(smallestTile, smallestTile)) > gpu.IndexLimit() {
		return errTooLarge
	}
	return nil
}

// blocks returns how many blocks of a size cover all the results.
func (p *Product) blocks(height, width int) int {
	return p.Batch.Len() * numeric.CeilDiv(p.M, height) * numeric.CeilDiv(p.N, width)
}

// Transpose exchanges the factors, and with them the rows and columns of the result and the bias.
func (p *Product) Transpose() {
	p.M, p.N = p.N, p.M
	p.Matrices[A], p.Matrices[B] = p.Matrices[B], p.Matrices[A]
	p.Batch.Offsets[A], p.Batch.Offsets[B] = p.Batch.Offsets[B], p.Batch.Offsets[A]
	p.Batch.Strides[A], p.Batch.Strides[B] = p.Batch.Strides[B], p.Batch.Strides[A]
	p.Matrices[Out].Line, p.Matrices[Out].Step = p.Matrices[Out].Step, p.Matrices[Out].Line
	p.Bias.Line, p.Bias.Step = p.Bias.Step, p.Bias.Line
}

// halve leaves p with about half of an operand, and returns the product of the rest. Aligned factors stay so.
func (p *Product) halve(operand int) Product {
	rest := *p
	for axis, dim := range p.Batch.Shape[:p.Batch.Rank] {
		if dim > 1 && p.Batch.Strides[operand][axis] != 0 {
			p.Batch.Shape[axis], rest.Batch.Shape[axis] = dim/2, dim-dim/2
			for i := range p.Matrices {
				rest.Batch.Offsets[i] += dim / 2 * p.Batch.Strides[i][axis]
			}
			return rest
		}
	}
	factor := B
	if operand == A || operand == Out && p.M > p.N {
		factor = A
	}
	lines, _ := p.Size(factor)
	kept := numeric.RoundUp(lines/2, packGrain)
	if kept >= lines {
		kept = numeric.RoundUp(lines/2, vectorHalves)
	}
	rest.Batch.Offsets[factor] += kept * p.Matrices[factor].Line
	if factor == A {
		p.M, rest.M = kept, lines-kept
		rest.Batch.Offsets[Out] += kept * p.Matrices[Out].Line
		rest.BiasOrigin += kept * p.Bias.Line
	} else {
		p.N, rest.N = kept, lines-kept
		rest.Batch.Offsets[Out] += kept * p.Matrices[Out].Step
		rest.BiasOrigin += kept * p.Bias.Step
	}
	return rest
}

// Across reports whether an operand is column-major: its smaller stride is the one between lines.
func (p *Product) Across(operand int) bool {
	m := &p.Matrices[operand]
	return m.Line != 0 && (m.Step == 0 || numeric.Abs(m.Line) < numeric.Abs(m.Step))
}

// Pitch returns an operand's leading dimension, and whether its other stride is 1.
func (p *Product) Pitch(operand int) (pitch int, dense bool) {
	m := &p.Matrices[operand]
	if p.Across(operand) {
		return m.Step, m.Line == 1
	}
	_, steps := p.Size(operand)
	return m.Line, m.Step == 1 || steps == 1
}

// Aligned reports whether an operand's rows, or its columns if it is column-major, are dense and start at multiples of [gpu.VectorBytes].
func (p *Product) Aligned(operand int) bool {
	strides, dense := p.Pitch(operand)
	for axis, dim := range p.Batch.Shape[:p.Batch.Rank] {
		if dim > 1 {
			strides |= p.Batch.Strides[operand][axis]
		}
	}
	width := p.DType.Size()
	return dense && strides*width%gpu.VectorBytes == 0 && gpu.Misalignment(p.Matrices[operand].Memory, p.Batch.Offsets[operand]*width) == 0
}
