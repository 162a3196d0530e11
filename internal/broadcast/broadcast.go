// Package broadcast runs an elementwise kernel over any views of host memory.
//
// Kernels only take dense runs. So a call is cut into tiles; an operand that is dense in a tile is used where it
// lies, and any other goes through a buffer in cache. A buffer is refilled only when its contents change,
// which makes a scalar or a short broadcast row as cheap as a dense operand. Threads share the tiles.
package broadcast

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/loop"
	"github.com/tenon/tenon/internal/parallel"
	"github.com/tenon/tenon/internal/simd/vmath"
	"github.com/tenon/tenon/internal/strided"
)

// Pointers holds the address of each operand's element [0, …, 0], the destination first.
type Pointers = [loop.MaxOperands]unsafe.Pointer

// These are variables so that tests can reach every path with small operands.
var (
	// parallelAbove is the work that repays waking another thread. A unit is a byte that an addition moves.
	parallelAbove = 512 << 10
	streams       = strided.Streams
)

// grainWork is the work that a thread takes at the least.
const grainWork = 96 << 10

// work returns the work of one element.
func work(k *vmath.Kernel) int {
	return int(k.Widths[0]+k.Widths[1]+k.Widths[2]+k.Widths[3]) * int(k.Cost)
}

// Small reports whether n dense elements are best given straight to k's routine, rather than to Map.
func Small(k *vmath.Kernel, n int) bool { return n < 1<<16 && n*work(k) < parallelAbove }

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
func Map(tier isa.Tier, k *vmath.Kernel, nest *loop.Nest, data *Pointers) {
	nest.Simplify()
	j := jobs.Get().(*job)
	j.start(tier, k, nest, data)
	tiles := j.grid.Len()
	if perElement := work(k); nest.Len() < parallelAbove/perElement {
		j.runTiles(0, tiles)
	} else {
		parallel.For(tiles, min(grainWork, parallelAbove)/perElement/(nest.Len()/tiles), j.body)
	}
	j.operands = [loop.MaxOperands]operand{} // so that the pool keeps no tensor alive
	jobs.Put(j)
}
