// Package elementwise runs an elementwise kernel over any views of host memory.
//
// Kernels only take dense runs. So a call is cut into tiles; an operand that is dense in a tile is used where it
// lies, and any other goes through a buffer in cache. A buffer is refilled only when its contents change,
// which makes a scalar or a short broadcast row as cheap as a dense operand. The tiles are divided among threads.
package elementwise

import (
	"sync"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/movement"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
)

// Pointers holds the address of each operand's element [0, …, 0], the destination first.
type Pointers = [loop.MaxOperands]unsafe.Pointer

// These are variables so that tests can reach every path with small operands.
var (
	worthThreads = parallel.Repays
	streams      = movement.Streams
	grain        = 2 * time.Microsecond // the least work that a thread takes
)

// estimate returns about how long k takes for n elements in cache.
func estimate(k *simd.Kernel, n int) time.Duration {
	const bytesPerNanosecond = 64
	return time.Duration(uint64(n) * uint64(k.Work) / bytesPerNanosecond)
}

// Small reports whether n dense elements are best given straight to k's routine, rather than to Map.
func Small(k *simd.Kernel, n int) bool { return estimate(k, n) < 2*grain }

// A job is a plan that other threads can reach, with its method value made once.
type job struct {
	plan
	body func(first, end int)
}

var jobs = sync.Pool{New: func() any {
	j := new(job)
	j.body = j.runTiles
	return j
}}

// Map applies k at every index of nest, whose operands are those of k. It changes nest.
// The destination may be the very same view as an input, and must not otherwise overlap one.
func Map(tier isa.Tier, k *simd.Kernel, nest *loop.Nest, data *Pointers) {
	nest.Simplify()
	if mapShortRow(tier, k, nest, data) || mapFewRows(tier, k, nest, data) {
		return
	}
	j := jobs.Get().(*job)
	j.start(tier, k, nest, data)
	tiles := j.grid.Len()
	if work := estimate(k, nest.Len()); tiles > 1 && worthThreads(work) {
		parallel.For(tiles, tiles/int(1+work/grain), j.body)
	} else {
		j.runTiles(0, tiles)
	}
	j.operands = [loop.MaxOperands]operand{} // so that the pool keeps no tensor alive
	jobs.Put(j)
}

// mapShortRow takes a small call whose inputs are dense or scalars, which costs less to run than to plan.
func mapShortRow(tier isa.Tier, k *simd.Kernel, nest *loop.Nest, data *Pointers) bool {
	n := nest.Shape[0]
	if nest.Rank > 1 || !Small(k, n) {
		return false
	}
	for i := range nest.Operands {
		if nest.Strides[i][0]&^1 != 0 || n*int(k.Widths[i]) > bufferedTile {
			return false
		}
	}
	var at Pointers
	scratch := bufferPool.Get().(*buffers)
	for i := range nest.Operands {
		width := int(k.Widths[i])
		if at[i] = unsafe.Add(data[i], nest.Offsets[i]*width); nest.Strides[i][0] == 0 {
			row := scratch[i][:n*width]
			for done := copy(row, unsafe.Slice((*byte)(at[i]), width)); done < len(row); done *= 2 {
				copy(row[done:], row[:done])
			}
			at[i] = unsafe.Pointer(&scratch[i])
		}
	}
	k.Routine(tier)(at[0], at[1], at[2], at[3], n, false)
	bufferPool.Put(scratch)
	return true
}

// mapFewRows takes a small matrix whose operands have dense rows, such as a few rows and a bias.
func mapFewRows(tier isa.Tier, k *simd.Kernel, nest *loop.Nest, data *Pointers) bool {
	const fewRows = 16
	rows, n := nest.Shape[0], nest.Shape[1]
	if nest.Rank != 2 || rows > fewRows || !Small(k, rows*n) {
		return false
	}
	var l [loop.MaxOperands]place
	for i := range nest.Operands {
		if nest.Strides[i][1] != 1 {
			return false
		}
		width := int(k.Widths[i])
		l[i] = place{start: unsafe.Add(data[i], nest.Offsets[i]*width), pitch: nest.Strides[i][0] * width}
	}
	routine := k.Routine(tier)
	for row := range rows {
		routine(l[0].at(row, 0), l[1].at(row, 0), l[2].at(row, 0), l[3].at(row, 0), n, false)
	}
	return true
}
