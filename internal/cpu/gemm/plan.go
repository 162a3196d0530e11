package gemm

import (
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/tensor"
)

// A method is a way to read B.
type method uint8

const (
	packed   method = iota // through panels
	inPlace                // along its rows
	dotted                 // along its columns
	portable               // along its columns, without the microkernels
	onUnit                 // through panels of words, for a matrix unit
)

// The places of the matrices in a batch.
const operandC, operandA, operandB = 0, 1, 2

// A plan is a product, perhaps transposed, and how to compute it.
type plan struct {
	Product
	batch  loop.Nest
	method method
	endOfB uintptr // past its last byte, when it is read in place

	pass  int // the terms that one call of a kernel sums
	depth int // the rows in a block of B: a multiple of pass, or all
	room  int // the elements that a block of B may have, or 0 if its depth is fixed
	span  int // the terms that are summed before pairwise summation takes over: a multiple of depth

	copyA, copyC bool // whether they go through scratch memory

	rows, cols int // in a task
}

// make plans a product that is not empty, for one thread.
func (p *plan) make(w *Worker, from *Product, batch *loop.Nest) {
	p.Product = *from
	p.setBatch(batch)
	p.normalize()
	if w.tier == isa.Generic || tensor.ComplexTypes.Has(w.dtype) {
		p.method = portable
	} else {
		p.choose(w)
	}
	switch p.method {
	case onUnit:
		p.blockForUnit()
		return
	case inPlace:
		p.findEndOfB()
	}
	p.block(w)
}

func (p *plan) findEndOfB() {
	end := p.batch.Offsets[operandB] + max(0, (p.K-1)*p.B.Row) + p.N
	for axis, dim := range p.batch.Shape[:p.batch.Rank] {
		end += max(0, (dim-1)*p.batch.Strides[operandB][axis])
	}
	p.endOfB = uintptr(p.B.Data) + uintptr(end*p.B.DType.Size())
}

// setBatch copies a batch. If B's stride is 0 on one of its axes, that axis becomes more rows of A and C.
func (p *plan) setBatch(batch *loop.Nest) {
	if batch == nil {
		p.batch.Rank, p.batch.Operands, p.batch.Offsets = 0, 3, [loop.MaxOperands]int{}
		return
	}
	p.batch = *batch
	p.batch.Merge()
	last, strides := p.batch.Rank-1, &p.batch.Strides
	if strides[operandB][last] != 0 || p.Bias.Data != nil && p.Bias.Row != 0 {
		return
	}
	if p.M == 1 {
		p.A.Row, p.C.Row = strides[operandA][last], strides[operandC][last]
	}
	if strides[operandA][last] == p.M*p.A.Row && strides[operandC][last] == p.M*p.C.Row {
		p.M *= p.batch.Shape[last]
		p.batch.Rank--
	}
}

// normalize treats an axis of one element as dense, since its stride is never used.
func (p *plan) normalize() {
	if p.M == 1 {
		p.A.Row, p.C.Row = 1, 1
	}
	if p.N == 1 {
		p.B.Col, p.C.Col = 1, 1
	}
	if p.K == 1 {
		p.A.Col, p.B.Row = 1, 1
	}
	if p.K == 0 {
		p.Alpha, p.A, p.B = 1, Matrix{p.A.Data, p.A.DType, 0, 0}, Matrix{p.B.Data, p.B.DType, 0, 0}
	}
}

// transpose turns C = A·B into Cᵀ = Bᵀ·Aᵀ.
func (p *plan) transpose() {
	p.M, p.N = p.N, p.M
	p.A, p.B, p.C, p.Bias = p.B.T(), p.A.T(), p.C.T(), p.Bias.T()
	b := &p.batch
	b.Offsets[operandA], b.Offsets[operandB] = b.Offsets[operandB], b.Offsets[operandA]
	for axis := range b.Rank {
		b.Strides[operandA][axis], b.Strides[operandB][axis] = b.Strides[operandB][axis], b.Strides[operandA][axis]
	}
}

func (p *plan) tasks() int {
	return p.batch.Len() * numeric.CeilDiv(p.M, p.rows) * numeric.CeilDiv(p.N, p.cols)
}
