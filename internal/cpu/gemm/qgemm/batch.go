package qgemm

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/gemm"
)

// The operands of a batch.
const operandC, operandA, operandB = 0, 1, 2

// MultiplyBatch is Multiply at each index of a batch, whose operands are the offsets of C, A and B, in that order. It changes both.
func (e *Engine) MultiplyBatch(p *gemm.Product, batch *loop.Nest, rounds bool) {
	const productsPerNanosecond = 100
	batch.Merge()
	// Where B's stride is 0, the batch's last axis may be more rows.
	if last, strides := batch.Rank-1, &batch.Strides; strides[operandB][last] == 0 {
		if p.M == 1 {
			p.A.Row, p.C.Row = strides[operandA][last], strides[operandC][last]
		}
		if strides[operandA][last] == p.M*p.A.Row && strides[operandC][last] == p.M*p.C.Row {
			p.M *= batch.Shape[last]
			batch.Rank--
		}
	}
	count := batch.Len()
	if threads := parallel.Threads(); threads == 1 || count < 4*threads {
		e.multiplyEach(*p, batch, 0, count, rounds)
		return
	}
	product, nest := *p, *batch
	spread(count, float64(count)*(200+float64(p.M)*float64(p.N)*float64(p.K)/productsPerNanosecond), func(lo, hi int) {
		e.multiplyEach(product, &nest, lo, hi, rounds)
	})
}

func (e *Engine) multiplyEach(first gemm.Product, batch *loop.Nest, lo, hi int, rounds bool) {
	var at loop.Cursor
	at.Seek(batch, batch.Rank, lo)
	for ; lo < hi; lo++ {
		p := first
		if p.C = offset(p.C, at.Offsets[operandC]); p.K > 0 {
			p.A, p.B = offset(p.A, at.Offsets[operandA]), offset(p.B, at.Offsets[operandB])
		}
		if p.Other != nil {
			p.Other = unsafe.Add(p.Other, at.Offsets[operandC]*p.C.DType.Size())
		}
		e.Multiply(&p, rounds)
		at.Next(batch)
	}
}
