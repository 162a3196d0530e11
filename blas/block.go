package blas

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/cpu/gemm"
	simdgemm "github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/internal/simd/movement"
	"github.com/tenon/tenon/tensor"
)

const (
	// blockOrder is the largest diagonal block that is not halved. gonum's LAPACK mostly works in blocks of this size.
	blockOrder = 64
	// blockWidth is the bytes in a row of a scratch block: whole panels on every tier.
	blockWidth = 768
	// blockPitch is an odd number of cache lines, which spreads the rows over the cache's sets.
	blockPitch = blockWidth + movement.Line
)

// halve returns the size of the first part of a matrix that is larger than a block.
func halve(order int) int { return (order/blockOrder + 1) / 2 * blockOrder }

// A scratch is one thread's memory for a block.
type scratch struct {
	tile  simdgemm.Tile                  // here, since a kernel's argument escapes
	block *[blockOrder * blockPitch]byte // large enough that the allocator aligns it to a page
}

var scratches = sync.Pool{New: func() any { return &scratch{block: new([blockOrder * blockPitch]byte)} }}

func (s *scratch) matrix(dt tensor.DType) gemm.Matrix {
	return gemm.Matrix{Data: unsafe.Pointer(s.block), DType: dt, Row: blockPitch / dt.Size(), Col: 1}
}

// elements returns n adjacent elements of m from (i, j) on.
func elements[T float](m gemm.Matrix, i, j, n int) []T {
	return unsafe.Slice((*T)(m.From(i, j).Data), n)
}
