package gemm

import (
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/internal/simd/movement"
	"github.com/tenon/tenon/tensor"
)

// A Worker is one thread's kernels and scratch memory. Its methods use no other thread.
type Worker struct {
	tier    isa.Tier
	dtype   tensor.DType // the working one
	size    int          // of dtype
	kernels *simd.Kernels
	tile    simd.Tile
	words   matrix.Tile
	packer  matrix.Packer

	panels, rows, sums, bias, other, spare buffer
	partials                               []buffer
	packed                                 block // what panels holds
	plan                                   plan  // for Multiply
}

// noKernels gives a shape to the tasks of complex numbers, which have no microkernel.
var noKernels = simd.Kernels{MR: 2, NR: 2, Lanes: 1}

var workers = sync.Pool{New: func() any { return new(Worker) }}

// Acquire returns a worker for products of a dtype.
func Acquire(tier isa.Tier, dt tensor.DType) *Worker {
	w := workers.Get().(*Worker)
	if dt = WorkingType(dt); w.tier != tier || w.dtype != dt || w.size == 0 {
		w.tier, w.dtype, w.size, w.kernels = tier, dt, dt.Size(), &noKernels
		if !tensor.ComplexTypes.Has(dt) {
			w.kernels = simd.For(tier, dt)
		}
	}
	return w
}

// Release ends the use of w.
func (w *Worker) Release() {
	w.tile, w.packed = simd.Tile{}, block{}
	w.words.A = nil
	w.packer.Forget()
	workers.Put(w)
}

// isNative reports whether the kernels can take m as it is.
func (w *Worker) isNative(m Matrix) bool { return m.DType == w.dtype && m.Col == 1 }

// matrix returns scratch memory as a matrix with dense rows.
func (w *Worker) matrix(data unsafe.Pointer, row int) Matrix { return Matrix{data, w.dtype, row, 1} }

// scratch returns a matrix in b whose rows fall in different cache sets.
func (w *Worker) scratch(b *buffer, rows, cols int) Matrix {
	if perLine := movement.Line / w.size; cols > perLine {
		cols = (numeric.CeilDiv(cols, perLine) | 1) * perLine
	}
	return w.matrix(b.get(rows*cols*w.size), cols)
}

// A buffer is scratch memory that grows as needed.
type buffer struct{ bytes []byte }

// get returns n bytes of any content that start on a cache line.
func (b *buffer) get(n int) unsafe.Pointer {
	if len(b.bytes) < n+movement.Line {
		b.bytes = make([]byte, n+n/4+movement.Line)
	}
	start := unsafe.Pointer(&b.bytes[0])
	return unsafe.Add(start, -uintptr(start)%movement.Line)
}
