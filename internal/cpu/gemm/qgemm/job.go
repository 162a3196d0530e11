package qgemm

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/gemm"
	simd "github.com/tenon/tenon/internal/simd/gemm/qgemm"
	"github.com/tenon/tenon/internal/simd/movement"
	"github.com/tenon/tenon/tensor"
)

// A job is a product that threads share. It is pooled with its closure, so that a call allocates nothing.
type job struct {
	*Engine
	gemm.Product
	dtype tensor.DType // of the sums

	rows, cols int // in a task
	depth      int // the terms in a panel

	// A, as its way has prepared it.
	prepared   buffer
	a          gemm.Matrix
	scales     gemm.Matrix // with a row for each group
	groups     []simd.Activations
	outOfRange atomic.Bool

	phase func(w *worker, lo, hi int)
	body  func(lo, hi int)
}

var jobs = sync.Pool{New: func() any {
	j := new(job)
	j.body = func(lo, hi int) {
		w := acquire(j.tier)
		w.job, w.floats = j, gemm.Acquire(j.tier, j.dtype)
		j.phase(w, lo, hi)
		w.floats.Release()
		w.release()
	}
	return j
}}

func (j *job) release() {
	j.Product, j.a = gemm.Product{}, gemm.Matrix{}
	j.outOfRange.Store(false)
	jobs.Put(j)
}

// run covers [0, n) with calls of phase, on several threads if the nanoseconds of work repay that.
func (j *job) run(n int, nanoseconds float64, phase func(w *worker, lo, hi int)) {
	j.phase = phase
	spread(n, nanoseconds, j.body)
}

func spread(n int, nanoseconds float64, body func(lo, hi int)) {
	const minThreadWork = 2 * time.Microsecond
	if work := time.Duration(min(nanoseconds, float64(time.Hour))); parallel.Repays(work) {
		parallel.For(n, n/int(work/minThreadWork+1), body)
	} else {
		body(0, n)
	}
}

// products returns the number of multiply-adds, with as many more as make up for some rows' worth of work on each weight.
func (j *job) products(extraRows int) float64 {
	return float64(j.M+extraRows) * float64(j.N) * float64(j.K)
}

func (j *job) tasks() int { return numeric.CeilDiv(j.M, j.rows) * numeric.CeilDiv(j.N, j.cols) }

// task returns a task's rectangle of C.
func (j *job) task(number int) (row, col, rows, cols int) {
	across := numeric.CeilDiv(j.N, j.cols)
	row, col = number/across*j.rows, number%across*j.cols
	return row, col, min(j.rows, j.M-row), min(j.cols, j.N-col)
}

// weights returns the part of B from a term and a column on, with a row for each column.
func (j *job) weights(k, col int) gemm.Matrix { return j.B.From(k/j.B.DType.BlockLen(), col).T() }

// A buffer is scratch memory that grows as needed.
type buffer struct{ bytes []byte }

// get returns n bytes of any content that start on a cache line.
func (b *buffer) get(n int) unsafe.Pointer {
	b.bytes = hostmem.Resize(b.bytes, n+movement.Line)
	start := unsafe.Pointer(&b.bytes[0])
	return unsafe.Add(start, -uintptr(start)%movement.Line)
}

// dense returns a matrix with no gaps.
func (b *buffer) dense(dt tensor.DType, rows, cols int) gemm.Matrix {
	return gemm.Matrix{Data: b.get(rows * cols * dt.Size()), DType: dt, Row: cols, Col: 1}
}

// staggered returns a matrix whose rows start on cache lines, in different sets.
func (b *buffer) staggered(dt tensor.DType, rows, cols int) gemm.Matrix {
	return b.dense(dt, rows, staggeredRow(dt, cols))
}

func staggeredRow(dt tensor.DType, cols int) int {
	perLine := movement.Line / dt.Size()
	return (numeric.CeilDiv(cols, perLine) | 1) * perLine
}

func rowBytes(m gemm.Matrix) int { return m.Row * m.DType.Size() }

// clearRow zeroes the first n elements of m's first row.
func clearRow(m gemm.Matrix, n int) { clear(unsafe.Slice((*byte)(m.Data), n*m.DType.Size())) }
