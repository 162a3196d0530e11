// Package gemm multiplies matrices on the CPU.
//
// A product is planned (plan.go, method.go, blocks.go) and cut into tasks, each a rectangle of C over the whole of K (task.go).
// Tasks share nothing: each packs its own blocks of B, sized for its core's second-level cache, and runs the rows of A
// past them, in place where it can, prefetching those that follow (prefetch.go).
// Neither the plan's arithmetic nor its order of summation depends on the number of threads.
// The inner loops are in internal/simd/gemm, and those of matrix units, whose tasks are in unit.go, in internal/simd/matrix.
//
// Halves are summed in float32. That is their "working dtype"; every other dtype is its own. Complex numbers and
// the generic tier have the same tasks, with dot products from gonum or in Go inside (portable.go).
package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/tensor"
)

// A Matrix says where elements are: (i, j) is i*Row + j*Col elements from Data. Strides are of any sign.
type Matrix struct {
	Data     unsafe.Pointer
	DType    tensor.DType
	Row, Col int
}

// T returns the transpose of m.
func (m Matrix) T() Matrix {
	m.Row, m.Col = m.Col, m.Row
	return m
}

// From returns the part of m that starts at element (i, j).
func (m Matrix) From(i, j int) Matrix { return m.moved(i*m.Row + j*m.Col) }

func (m Matrix) moved(elements int) Matrix {
	m.Data = unsafe.Add(m.Data, elements*m.DType.Size())
	return m
}

// A Product describes
//
//	C = Activation(Alpha·A·B + Beta·C + Bias)
//
// where A is M×K and B is K×N. Any of the three sizes may be 0. The matrices may differ in dtype, but not in working
// dtype. C must share no element with the others. Where Beta is 0, C is not read.
// For int32, int64 and complex numbers, Alpha must be 1, and Beta 0 or 1, with no Bias. NEON takes no int64.
type Product struct {
	M, N, K     int
	A, B, C     Matrix
	Alpha, Beta float64

	// Bias, unless its Data is nil, has a value for each row (Col is 0) or each column (Row is 0). Beta must then be 0.
	Bias Matrix
	// Activation is nil, or an op of one input.
	Activation *elementwise.Op

	// Other, unless it is nil, is an array of floats that is combined with the results. It has C's dtype and strides, and may be C.
	Other   unsafe.Pointer
	Combine numeric.Combine

	// Unit, unless it is nil, is a matrix unit of the tier, and all the matrices hold bfloat16. It is used if it is faster than the tier's own loops.
	// Alpha must then be 1, and Beta 0.
	Unit *matrix.Kernels
}

// WorkingType returns the dtype that products of dt are computed in.
func WorkingType(dt tensor.DType) tensor.DType {
	if dt == tensor.F16 || dt == tensor.BF16 {
		return tensor.F32
	}
	return dt
}

// evenPart returns the multiple of unit that cuts n into as few parts as most does, but evenly.
func evenPart(n, most, unit int) int {
	if n <= most {
		return max(n, 1)
	}
	return numeric.RoundUp(numeric.CeilDiv(n, numeric.CeilDiv(n, max(most/unit, 1)*unit)), unit)
}
