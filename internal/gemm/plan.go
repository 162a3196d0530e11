package gemm

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/loop"
	"github.com/tenon/tenon/tensor"
)

// These are variables so that tests can cross every boundary with small matrices.
var (
	// level1 and level2 are the bytes in a core's caches.
	level1, level2 = cacheSize(cpuid.CPU.Cache.L1D, 32<<10, 128<<10), cacheSize(cpuid.CPU.Cache.L2, 256<<10, 2<<20)
	// maxPasses is the most partial sums that are added to C one after another.
	maxPasses = MaxTerms
)

// cacheSize bounds what the CPU reports, which can be nothing, or a cache that several cores share.
func cacheSize(reported, least, most int) int { return min(max(reported, least), most) }

// A method is a way to read B.
type method uint8

const (
	packed   method = iota // through panels
	inPlace                // along its rows
	dotted                 // along its columns
	portable               // along its columns, without assembly
)

// The places of the matrices in a batch.
const operandC, operandA, operandB = 0, 1, 2

// A plan is a product, perhaps transposed, and how to compute it.
type plan struct {
	Product
	batch  loop.Nest
	method method

	pass  int // the terms that one call of a kernel sums
	depth int // the rows in a block of B: a multiple of pass, or all
	span  int // the terms that are summed before pairwise summation takes over: a multiple of depth
	group int // the rows of A that are copied, and of C that are finished, together

	copyA, copyC bool // whether they go through scratch memory

	rows, cols int // in a task
}

// make plans a product that is not empty, for one thread.
func (p *plan) make(w *Worker, from *Product, batch *loop.Nest) {
	p.Product, p.Batch = *from, nil
	p.setBatch(batch)
	p.normalize()
	switch {
	case p.Packer != nil:
		p.method = packed
	case w.tier == isa.Generic || !tensor.FloatTypes.Has(w.dtype):
		p.method = portable
	default:
		method, cost := p.cheapest(w)
		p.transpose()
		other, otherCost := p.cheapest(w)
		if p.method = other; cost <= otherCost {
			p.method = method
			p.transpose()
		}
	}
	p.block(w)
}

// setBatch copies a batch, and turns an axis over which B stays the same into more rows.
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

// normalize calls axes of one element dense, since their strides mean nothing.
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

const (
	fewRows    = 6 // which one strip takes on every tier
	maxDotRows = 24
	maxDotWork = 4 << 20 // multiply-adds in one call, which cannot be preempted
)

// Rough costs, in cycles.
const (
	multiplyAddCost = 0.5 // of a vector
	foldCost        = 5.0 // of a vector's lanes into one
	copyCost        = 2.0 // of a vector
	transposeCost   = 0.1 // of a byte
	gatherCost      = 2.0 // of an element
)

// cheapest returns the best method for the product as it stands, and about how many cycles it takes.
func (p *plan) cheapest(w *Worker) (method, float64) {
	m, n, k, lanes := float64(p.M), float64(p.N), float64(p.K), float64(w.Lanes())
	rearranging := func(x Matrix) float64 {
		switch {
		case x.Col == 1:
			return copyCost / lanes
		case x.Row == 1:
			return transposeCost * float64(w.size)
		}
		return gatherCost
	}
	staging := 0.0
	if !w.isNative(p.A) {
		staging += m * k * rearranging(p.A)
	}
	if !w.isNative(p.C) {
		staging += m * n * rearranging(p.C)
	}
	// A strip with few sums waits for their latency, or for its loads.
	vectors := float64(ceilDiv(p.N, w.Lanes()))
	best, cost := packed, max(m, 2)*max(vectors, 1.5)*k*multiplyAddCost
	if p.readsInPlace(w) {
		best = inPlace
	} else {
		cost += k * n * rearranging(p.B)
	}
	if p.B.Row == 1 && p.M <= maxDotRows && p.K > 0 {
		const loadBound = 1.15
		if dots := m * n * (float64(ceilDiv(p.K, w.Lanes()))*multiplyAddCost*loadBound + foldCost); dots < cost {
			best, cost = dotted, dots
		}
	}
	return best, cost + staging
}

// isNative reports whether the kernels can take m as it is.
func (w *Worker) isNative(m Matrix) bool { return m.DType == w.dtype && m.Col == 1 }

// readsInPlace reports whether packing B would not repay: it is read too few times, or stays in the nearest cache.
func (p *plan) readsInPlace(w *Worker) bool {
	return w.isNative(p.B) && p.N >= w.Lanes() && (p.M <= fewRows || p.K*abs(p.B.Row)*w.size <= level1)
}

// block chooses the sizes of blocks.
func (p *plan) block(w *Worker) {
	const (
		unit         = 16   // of depth, which keeps rows of A on cache lines
		streams      = 8    // the rows of B that the CPU can prefetch along at once
		groupRows    = 48   // a multiple of every tier's rows, and of a cache line
		maxTaskRows  = 1536 // enough to make the packing of B negligible
		maxBlockRows = 4096
	)
	p.copyA = !w.isNative(p.A)
	p.pass = evenPart(p.K, MaxTerms, unit)
	room := level2 / 2 / w.size // for a block of B
	switch {
	case p.method == portable:
		p.depth, p.cols = p.pass, evenPart(p.N, min(portableCols, room/p.pass), w.Width())
		p.copyA = p.copyA || p.A.Row < p.K && p.M > 1
	case p.method == dotted:
		p.pass = evenPart(p.K, MaxTerms*w.Lanes(), unit*w.Lanes())
		p.depth = max(1, min(room/2/p.M, p.K+p.pass-1)/p.pass) * p.pass
		p.cols = evenPart(p.N, maxDotWork/p.M/p.depth, w.Width())
	case p.Packer == nil && p.B.Col == 1 && p.M <= fewRows && p.K*p.N*w.size > level1 && p.N > 2*w.Width():
		// B is read about once, so it is read along its rows, a few at a time, while C stays in the nearest cache.
		p.pass, p.depth = streams, streams
		p.cols = evenPart(p.N, max(level1/2/w.size/p.M, level1/2/w.size/streams*2), w.Width())
	default:
		p.cols = evenPart(p.N, room/p.pass, w.Width())
		p.depth = max(1, min(room/roundUp(p.cols, w.Width()), maxBlockRows)/p.pass) * p.pass
	}
	p.span = max(1, maxPasses*p.pass/p.depth) * p.depth
	p.copyC = !w.isNative(p.C) || p.K > p.span
	p.rows = evenPart(p.M, maxTaskRows, w.Rows())
	if p.copyC && p.K > p.depth { // the sums of a whole task are kept
		p.rows = evenPart(p.M, maxTaskRows/4, w.Rows())
	}
	p.group = groupRows
}

func (p *plan) tasks() int { return p.batch.Len() * ceilDiv(p.M, p.rows) * ceilDiv(p.N, p.cols) }
