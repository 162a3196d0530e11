package gemm

import (
	"github.com/klauspost/cpuid/v2"
	"github.com/tenon/tenon/internal/core/numeric"
)

// maxTerms is the most terms that go to one accumulator.
const maxTerms = 256

// These are variables so that tests can cross every boundary with small matrices.
var (
	// level1 and level2 are the bytes in a core's caches.
	level1, level2 = cacheSize(cpuid.CPU.Cache.L1D, 32<<10, 128<<10), cacheSize(cpuid.CPU.Cache.L2, 256<<10, 2<<20)
	// maxPasses is the most partial sums that are added to C one after another.
	maxPasses = maxTerms
)

// cacheSize bounds what the CPU reports, which can be nothing, or a cache that several threads share.
func cacheSize(reported, least, most int) int { return min(max(reported, least), most) }

const (
	depthUnit   = 16   // keeps the rows of A on cache lines
	groupRows   = 48   // of A that are copied, and of C that are finished, together: a multiple of every MR and of a cache line
	maxTaskRows = 1536 // enough to make the packing of B negligible
	maxTaskCols = 2048 // which with it bounds the scratch memory for C
	shallowPass = 64   // rows of B, read in place, that stay in the cache whatever their stride
	maxDepth    = 4096
	maxCallWork = 4 << 20 // multiply-adds in one call of a kernel, which cannot be preempted
)

// block chooses the sizes of passes, blocks and tasks.
func (p *plan) block(w *Worker) {
	p.copyA, p.room = !w.isNative(p.A), 0
	p.pass = evenPart(p.K, maxTerms, depthUnit)
	room, width := level2/2/w.size, w.kernels.NR // for a block of B
	switch {
	case p.method == portable:
		p.depth, p.cols = p.pass, evenPart(p.N, room/p.pass, width)
	case p.method == dotted:
		p.pass = evenPart(p.K, maxTerms*w.kernels.Lanes, depthUnit*w.kernels.Lanes)
		p.depth = max(1, min(room/2/p.M, p.K+p.pass-1)/p.pass) * p.pass
		p.cols = evenPart(p.N, min(maxCallWork/p.depth, groupRows*maxTaskCols)/p.M, width)
	case p.B.Col == 1 && p.M <= fewRows:
		p.blockFewRows(w)
	case p.method == inPlace && p.K*p.N*w.size > level1:
		// The first MR rows fetch a shallow block as they multiply, and the others find it in the cache.
		p.pass = evenPart(p.K, shallowPass, depthUnit)
		p.depth, p.cols = p.pass, evenPart(p.N, min(room/2/p.pass, maxTaskCols), width)
	default:
		if p.N > room/p.pass { // A is read again anyway, and smaller blocks leave it and C more of the cache
			room -= room / 4
		}
		p.cols = evenPart(p.N, min(room/p.pass, maxTaskCols), width)
		p.room = room
		p.depth = p.deepest(w)
	}
	p.span = max(1, maxPasses*p.pass/p.depth) * p.depth
	p.copyC = !w.isNative(p.C) || p.K > p.span || p.Other == p.C.Data
	p.rows = evenPart(p.M, maxTaskRows, w.kernels.MR)
	if p.copyC && !p.reusesSums() { // the sums of a whole task are kept
		p.rows = evenPart(p.M, maxTaskRows/4, w.kernels.MR)
	}
}

// deepest returns the most rows of a task's columns of B that fit the room, in whole passes.
func (p *plan) deepest(w *Worker) int {
	depth := min(p.room/numeric.RoundUp(p.cols, w.kernels.NR), maxDepth)
	if p.copyA {
		depth = min(depth, p.room/groupRows)
	}
	return max(1, depth/p.pass) * p.pass
}

// deepen makes the blocks of B deeper after partition has made them narrower, so that C is fetched less often.
// It leaves a pairwise sum alone, since its bits depend on the depth.
func (p *plan) deepen(w *Worker) {
	if p.room > 0 && p.K <= p.span {
		p.depth = p.deepest(w)
	}
}

// blockFewRows is for a B that is read once. A pass takes only as many long rows as the CPU can prefetch along.
func (p *plan) blockFewRows(w *Worker) {
	const leastRows = 8
	rows := max(leastRows*numeric.CeilDiv(p.M, 4), level1*3/2/(p.N*w.size)/leastRows*leastRows)
	p.pass = min(p.pass, rows)
	p.depth, p.cols = p.pass, evenPart(p.N, level1/w.size, w.kernels.NR)
	if p.method == inPlace {
		p.depth *= min(maxPasses, maxDepth/p.pass)
	} else {
		p.cols = evenPart(p.N, level1/w.size/2, w.kernels.NR)
	}
}
