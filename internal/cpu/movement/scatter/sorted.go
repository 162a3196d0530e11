package scatter

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// An entry is an index and the number of its update. Sorted entries of one index form a segment.
type entry struct{ index, position int }

// sorted sorts the updates by index, and then folds each block of each segment of each line as a task.
func (t *scatter) sorted() bool {
	w := t.borrow()
	defer w.release()
	entries, ok := w.sortIndices()
	if !ok {
		return false
	}
	starts, longest := hostmem.Resize(w.starts, t.Count+1)[:0], 0
	for first, end := 0, 1; first < t.Count; end++ {
		if end == t.Count || entries[end].index != entries[first].index {
			starts, longest, first = append(starts, first), max(longest, end-first), end
		}
	}
	segments := len(starts)
	starts = append(starts, t.Count)
	w.starts = starts

	// If one segment is more than a thread's part, narrower blocks let several share it. That changes no sum's order.
	block, lines := min(t.row, rowBlock), t.Slice.Len()
	if parts := longest * parallel.Threads() / (t.Count * lines); t.threaded && parts > 1 && t.Combine != loop.Assign {
		block = min(block, numeric.RoundUp(numeric.CeilDiv(t.row, parts), leastSortedRow/t.width))
	}
	tasks := lines * segments * numeric.CeilDiv(t.row, block)
	if t.threaded {
		w.foldInParallel(entries, block, tasks)
	} else {
		w.foldSegments(entries, block, 0, tasks)
	}
	return true
}

func (w *workspace) foldInParallel(entries []entry, block, tasks int) {
	t := &w.call
	cost := t.Count / (len(w.starts) - 1) * max(block*t.width, scalarCost)
	parallel.For(tasks, max(1, taskCost/cost), func(first, end int) { w.foldSegments(entries, block, first, end) })
}

// sortIndices is a stable radix sort. It reports false for a bad index.
func (w *workspace) sortIndices() ([]entry, bool) {
	t := &w.call
	w.entries = hostmem.Resize(w.entries, 2*t.Count)
	entries, spare := w.entries[:t.Count], w.entries[t.Count:]
	varying := 0
	for i := range entries {
		index, ok := t.index(i)
		if !ok {
			return nil, false
		}
		entries[i] = entry{index, i}
		varying |= index ^ entries[0].index
	}
	if len(entries) <= 32 {
		slices.SortStableFunc(entries, func(a, b entry) int { return a.index - b.index })
		return entries, true
	}
	for shift := 0; shift < bits.Len(uint(varying)); shift += 8 {
		var next [256]int
		for _, e := range entries {
			next[uint8(e.index>>shift)]++
		}
		total := 0
		for digit, count := range next {
			next[digit], total = total, total+count
		}
		for _, e := range entries {
			at := &next[uint8(e.index>>shift)]
			spare[*at] = e
			*at++
		}
		entries, spare = spare, entries
	}
	return entries, true
}

func (w *workspace) foldSegments(entries []entry, block, first, end int) {
	t, own := &w.call, workspaces.Get().(*workspace)
	defer workspaces.Put(own)
	blocks, segments := numeric.CeilDiv(t.row, block), len(w.starts)-1
	var at loop.Cursor
	at.Seek(&t.Slice, t.Slice.Rank, first/blocks/segments)
	s, column := first/blocks%segments, first%blocks*block
	for range end - first {
		l, segment := t.line(&at), entries[w.starts[s]:w.starts[s+1]]
		dst := unsafe.Add(l.dst, segment[0].index*t.Stride+column*t.width)
		t.foldSegment(dst, unsafe.Add(l.updates, column*t.width), segment, min(block, t.row-column), own)
		if column += block; column >= t.row {
			if column, s = 0, s+1; s == segments {
				s = 0
				at.Next(&t.Slice)
			}
		}
	}
}

// foldSegment combines n elements of dst with their updates. Where inOrder could have run instead, it gives the same bits.
func (t *scatter) foldSegment(dst, updates unsafe.Pointer, segment []entry, n int, w *workspace) {
	switch {
	case t.Combine == loop.Assign:
		t.apply(dst, unsafe.Add(updates, segment[len(segment)-1].position*t.UpdateStep), n)
	case t.row == 1 && t.half:
		sumScalars[uint16](t, dst, updates, segment)
	case t.row == 1 && t.dtype == tensor.F32:
		sumScalars[float32](t, dst, updates, segment)
	case t.row == 1:
		sumScalars[float64](t, dst, updates, segment)
	case t.Combine == loop.Add && (t.half && len(segment) > 1 || len(segment) > accumLength):
		t.sumRows(dst, updates, segment, n, w)
	default:
		for _, e := range segment {
			t.apply(dst, unsafe.Add(updates, e.position*t.UpdateStep), n)
		}
	}
}

// A rowSum adds rows of n elements pairwise, and 16-bit floats in float32.
type rowSum struct {
	add, widen elementwise.Routine
	updates    unsafe.Pointer
	step, n    int
}

var casts = [...]*elementwise.Op{
	tensor.F16: elementwise.Find("Cast", tensor.F16), tensor.BF16: elementwise.Find("Cast", tensor.BF16), tensor.F32: elementwise.Find("Cast", tensor.F32),
}

func (t *scatter) sumRows(dst, updates unsafe.Pointer, segment []entry, n int, w *workspace) {
	w.words = hostmem.Resize(w.words, n*(2+bits.Len(uint(len(segment)/accumLength))))
	r, total := rowSum{add: t.combine, updates: updates, step: t.UpdateStep, n: n}, unsafe.Pointer(&w.words[0])
	if !t.half {
		r.sum(w.words, segment)
		r.add(dst, dst, total, nil, n, false)
		return
	}
	r.add, r.widen = elementwise.Add[tensor.F32].Routine(t.tier), casts[tensor.F32][t.dtype].Routine(t.tier)
	r.sum(w.words, segment)
	r.add(total, total, r.widened(dst, w.words[n:]), nil, n, false)
	casts[t.dtype][tensor.F32].Routine(t.tier)(dst, total, nil, nil, n, false)
}

// sum adds at least two updates into the first n words of space. It needs n more for each level of its tree.
func (r *rowSum) sum(space []uint64, segment []entry) {
	total, rest := unsafe.Pointer(&space[0]), space[r.n:]
	if half := len(segment) / 2; len(segment) > accumLength {
		r.sum(space, segment[:half])
		r.sum(rest, segment[half:])
		r.add(total, total, unsafe.Pointer(&rest[0]), nil, r.n, false)
		return
	}
	sofar := r.widened(unsafe.Add(r.updates, segment[0].position*r.step), space)
	for _, e := range segment[1:] {
		r.add(total, sofar, r.widened(unsafe.Add(r.updates, e.position*r.step), rest), nil, r.n, false)
		sofar = total
	}
}

// widened returns a row in the dtype of the sum, which is in space if it had to be converted.
func (r *rowSum) widened(row unsafe.Pointer, space []uint64) unsafe.Pointer {
	if r.widen == nil {
		return row
	}
	r.widen(unsafe.Pointer(&space[0]), row, nil, nil, r.n, false)
	return unsafe.Pointer(&space[0])
}
