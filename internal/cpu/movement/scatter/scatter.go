// Package scatter writes or combines slices of host memory at the places that indices name.
package scatter

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

const (
	// accumLength is the most terms that go to one float32 accumulator. Longer sums are pairwise.
	accumLength = 256

	leastRow       = 32   // bytes that repay the call of a vector loop
	leastSortedRow = 256  // bytes that repay sorting their index, so that threads can share the rows
	rowBlock       = 2048 // the most elements for one call of a vector loop

	// Work is measured in the bytes that a dense copy would move in the same time.
	scalarCost = 32
	taskCost   = 64 << 10
)

func usesThreads(cost int) bool {
	const always, bytesPerNanosecond = 2 << 20, 20
	return cost >= taskCost && parallel.Threads() > 1 && (cost >= always || parallel.Repays(time.Duration(cost/bytesPerNanosecond)))
}

// Run combines updates with the slices of dst that indices name. A negative index counts from the end.
// If one is outside [-Dim, Dim), it reports false and leaves dst partly written. The caller must defer hostmem.Catch.
//
// It takes the first of these methods that suits. Time and memory follow the updates, not dst, and the order of
// a sum does not depend on the threads.
//
//	histogram  many scalars are added to few: private tables, which are then merged
//	in order   each update is applied in place, where that costs no accuracy and threads would gain little
//	sorted     the updates of each index are brought together, and one thread folds them
func Run(tier isa.Tier, dt tensor.DType, s *loop.Scatter, dst, updates, indices unsafe.Pointer) bool {
	t := scatter{Scatter: *s, tier: tier, dtype: dt, width: dt.Size(), row: 1, dst: dst, updates: updates, indices: indices}
	t.half = dt == tensor.F16 || dt == tensor.BF16
	if t.Combine != loop.Assign {
		t.combine = combiners[t.Combine][dt].Routine(tier)
	}
	n := &t.Slice
	if n.Operands > indexOperand {
		if n.Len() > 1 {
			return t.eachOwnLine()
		}
		t.indices, n.Operands = unsafe.Add(indices, n.Offsets[indexOperand]), indexOperand
	}
	if last := n.Rank - 1; n.Strides[0][last] == t.width && n.Strides[1][last] == t.width && n.Shape[last]*t.width >= leastRow {
		t.row, n.Shape[last] = n.Shape[last], 1
		n.Merge()
	}
	t.threaded = usesThreads(n.Len() * t.lineCost())
	return t.run()
}

func (t *scatter) lineCost() int { return t.Count * max(t.row*t.width, scalarCost) }

func (t *scatter) isFloatSum() bool { return t.Combine == loop.Add && tensor.FloatTypes.Has(t.dtype) }

func (t *scatter) run() bool {
	n, floatSum := &t.Slice, t.isFloatSum()
	lines, rowBytes, lineCost := n.Len(), t.row*t.width, t.lineCost()
	const repaysTable = 8 // updates for each element
	manyScalars := t.row == 1 && t.Combine == loop.Add && t.Count > accumLength && t.Dim <= t.Count && (floatSum || t.Count > t.chunkLength())
	losesAccuracy := func() bool { return floatSum && (t.half && t.Count > 1 || t.repeatsOften()) }
	switch {
	case manyScalars && (t.Dim <= t.Count/repaysTable || losesAccuracy()):
		return t.eachLine((*scatter).histogram, lineCost)
	case !manyScalars && losesAccuracy(), t.threaded && rowBytes >= leastSortedRow:
		return t.sorted()
	case lines > 1 && t.threaded:
		return t.eachLine((*scatter).inOrder, lineCost)
	}
	var at loop.Cursor
	at.Seek(n, n.Rank, 0)
	for range lines {
		if !t.inOrder(t.line(&at)) {
			return false
		}
		at.Next(n)
	}
	return true
}

var combiners = [...]*elementwise.Op{loop.Add: &elementwise.Add, loop.Max: &elementwise.Maximum, loop.Min: &elementwise.Minimum}

// A scatter is a call of Run. Slice walks its lines, each of which has a row or a scalar for every index.
type scatter struct {
	loop.Scatter
	tier                  isa.Tier
	dtype                 tensor.DType
	half, threaded        bool
	width, row            int // bytes in an element, and elements in a row
	dst, updates, indices unsafe.Pointer
	combine               elementwise.Routine // nil for Assign
}

// A line addresses index 0 of the destination, and the first update.
type line struct{ dst, updates unsafe.Pointer }

func (t *scatter) line(at *loop.Cursor) line {
	return line{unsafe.Add(t.dst, at.Offsets[0]), unsafe.Add(t.updates, at.Offsets[1])}
}

// A workspace holds buffers that are kept between calls.
type workspace struct {
	words   []uint64
	entries []entry
	starts  []int
	call    scatter // for functions that would move the caller's to the heap
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// borrow returns a workspace with a copy of t.
func (t *scatter) borrow() *workspace {
	w := workspaces.Get().(*workspace)
	w.call = *t
	return w
}

func (w *workspace) release() {
	w.call = scatter{}
	workspaces.Put(w)
}

// eachLine divides the lines among threads, and reports whether method succeeded on all.
func (t *scatter) eachLine(method func(*scatter, line) bool, lineCost int) bool {
	w := t.borrow()
	defer w.release()
	own, lines := &w.call, t.Slice.Len()
	if lines == 1 || !t.threaded {
		return own.runLines(method, 0, lines)
	}
	grain := max(1, taskCost/lineCost)
	if t.row == 1 && t.Slice.Strides[0][t.Slice.Rank-1] == t.width {
		grain = max(grain, leastRow/t.width) // these lines share cache lines
	}
	var failed atomic.Bool
	parallel.For(lines, grain, func(first, end int) {
		if !own.runLines(method, first, end) {
			failed.Store(true)
		}
	})
	return !failed.Load()
}

func (t *scatter) runLines(method func(*scatter, line) bool, first, end int) bool {
	var at loop.Cursor
	at.Seek(&t.Slice, t.Slice.Rank, first)
	for range end - first {
		if !method(t, t.line(&at)) {
			return false
		}
		at.Next(&t.Slice)
	}
	return true
}

// index returns the i'th index, counted from the start, and whether it is good.
func (t *scatter) index(i int) (int, bool) {
	return resolveIndex(unsafe.Add(t.indices, i*t.IndexStep), t.IndexWidth == 8, t.Dim)
}

func resolveIndex(p unsafe.Pointer, wide bool, dim int) (int, bool) {
	var index int64
	if wide {
		index = *(*int64)(p)
	} else {
		index = int64(*(*int32)(p))
	}
	index += index >> 63 & int64(dim)
	return int(index), uint64(index) < uint64(dim)
}

// repeatsOften reports whether some index may occur more than accumLength times. It counts their hashes.
func (t *scatter) repeatsOften() bool {
	if t.Count <= accumLength {
		return false
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	hashBits := bits.Len(uint(t.Count / 64))
	w.words = hostmem.Resize(w.words, 1<<hashBits)
	counts := w.words
	clear(counts)
	for i := range t.Count {
		index, _ := t.index(i)
		count := &counts[uint64(index)*0x9e3779b97f4a7c15>>(64-hashBits)]
		if *count++; *count > accumLength {
			return true
		}
	}
	return false
}

// inOrder applies a line's updates one after another.
func (t *scatter) inOrder(l line) bool {
	if t.row == 1 && (t.Combine == loop.Assign || !t.half) {
		return t.scalarsInOrder(l)
	}
	for i := range t.Count {
		index, ok := t.index(i)
		if !ok {
			return false
		}
		t.apply(unsafe.Add(l.dst, index*t.Stride), unsafe.Add(l.updates, i*t.UpdateStep), t.row)
	}
	return true
}

// apply combines n contiguous elements of an update with those of dst.
func (t *scatter) apply(dst, update unsafe.Pointer, n int) {
	if t.combine == nil {
		copy(unsafe.Slice((*byte)(dst), n*t.width), unsafe.Slice((*byte)(update), n*t.width))
		return
	}
	for done := 0; done < n; done += rowBlock {
		to := unsafe.Add(dst, done*t.width)
		t.combine(to, to, unsafe.Add(update, done*t.width), nil, min(rowBlock, n-done), false)
	}
}
