package gemm

import (
	"sync"
	"time"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
)

// Multiply computes p, with threads if it is large enough. The result does not depend on their number.
func (w *Worker) Multiply(p *Product) { w.multiply(p, nil) }

func (w *Worker) multiply(p *Product, batch *loop.Nest) {
	if p.M > 0 && p.N > 0 {
		w.plan.make(w, p, batch)
		w.run(&w.plan, 0, w.plan.tasks())
		w.plan.Product = Product{}
	}
}

// A job is a plan that threads share. It is pooled with its closure, so that a call allocates nothing.
type job struct {
	plan
	tier isa.Tier
	body func(lo, hi int)
}

var jobs = sync.Pool{New: func() any {
	j := new(job)
	j.body = func(lo, hi int) {
		w := Acquire(j.tier, j.C.DType)
		w.run(&j.plan, lo, hi)
		w.Release()
	}
	return j
}}

// Multiply computes p with as many threads as repay. The result does not depend on their number.
func Multiply(tier isa.Tier, p *Product) { MultiplyBatch(tier, p, nil) }

// MultiplyBatch is Multiply at each index of a batch, whose operands are the offsets of C, A and B, in that order.
func MultiplyBatch(tier isa.Tier, p *Product, batch *loop.Nest) {
	if p.M == 0 || p.N == 0 {
		return
	}
	w := Acquire(tier, p.C.DType)
	work, threads := p.duration(w, batch), 1
	if parallel.Repays(work) {
		threads = parallel.Threads()
	}
	if threads == 1 {
		w.multiply(p, batch)
		w.Release()
		return
	}
	j := jobs.Get().(*job)
	j.tier = tier
	j.make(w, p, batch)
	j.partition(w, min(threads, int(work/minThreadWork)+1))
	j.deepen(w)
	w.Release()
	tasks := j.tasks()
	parallel.For(tasks, tasks/(int(work/minThreadWork)+1), j.body)
	j.Product = Product{}
	jobs.Put(j)
}

// minThreadWork is the least work worth handing to a thread.
const minThreadWork = 3 * time.Microsecond

// duration estimates how long one thread takes.
func (p *Product) duration(w *Worker, batch *loop.Nest) time.Duration {
	const vectorsPerNanosecond, touchCost = 5, 4 // reading or writing an element costs as much as a few multiply-adds
	m, n, k := float64(p.M), float64(p.N), float64(p.K)
	products := m * n * k
	if p.Unit != nil {
		products /= float64(p.Unit.Speedup)
	}
	work := (products + touchCost*(m*k+k*n+m*n)) / float64(w.kernels.Lanes*vectorsPerNanosecond)
	if batch != nil {
		work *= float64(batch.Len())
	}
	return time.Duration(min(work, float64(time.Hour)))
}

// partition makes the tasks smaller until they divide evenly among some threads, and further while that is nearly free,
// since threads start late and run unevenly. Cutting the rows has B packed more often, and cutting the columns
// has A read more often, which costs less.
func (p *plan) partition(w *Worker, threads int) {
	const cheapRows, cheapCols = 512, 256
	plenty := max(12, 2*threads) // with many threads, more tasks cost more in traffic than they gain in balance
	if p.method == onUnit {
		p.partitionForUnit(threads)
		return
	}
	height, width := w.kernels.MR, w.kernels.NR
	down, across := numeric.CeilDiv(p.M, p.rows), numeric.CeilDiv(p.N, p.cols)
	rowTiles, panels := numeric.CeilDiv(p.M, height), numeric.CeilDiv(p.N, width)
	for tasks := p.tasks(); tasks < plenty; tasks = p.tasks() {
		cutsCols := across < panels && (down >= rowTiles || p.cols*cheapRows >= p.rows*cheapCols)
		cheap := p.rows >= 2*cheapRows
		if cutsCols {
			cheap = p.cols >= 2*cheapCols && (p.M > fewRows || p.method == dotted) // with few rows, narrow tasks read B in short runs
		}
		switch {
		case tasks%threads == 0 && !cheap:
			return
		case cutsCols:
			across++
			p.cols = min(p.cols, numeric.CeilDiv(panels, across)*width)
		case down < rowTiles:
			down++
			p.rows = min(p.rows, numeric.CeilDiv(rowTiles, down)*height)
		default:
			return
		}
	}
}
