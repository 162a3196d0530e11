package scatter

import (
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
)

// indexOperand is that of the indices in a walk over lines that each have their own.
const indexOperand = 2

// eachOwnLine runs each line as a scatter of its own, and reports whether all succeeded.
func (t *scatter) eachOwnLine() bool {
	lines := t.Slice.Len()
	if !usesThreads(lines * t.lineCost()) {
		return t.runOwnLines(0, lines)
	}
	var failed atomic.Bool
	whole := *t
	const neighbours = 16 // lines that may share cache lines
	parallel.For(lines, min(max(taskCost/t.lineCost(), neighbours), lines/parallel.Threads()), func(first, end int) {
		if !whole.runOwnLines(first, end) {
			failed.Store(true)
		}
	})
	return !failed.Load()
}

func (t *scatter) runOwnLines(first, end int) bool {
	w := t.borrow()
	defer w.release()
	one := &w.call
	one.Slice = loop.Nest{Operands: indexOperand}
	one.Slice.Merge()
	inOrder := !t.isFloatSum() || t.Count == 1 || t.Count <= accumLength && !t.half
	var at loop.Cursor
	at.Seek(&t.Slice, t.Slice.Rank, first)
	for range end - first {
		l := t.line(&at)
		one.dst, one.updates, one.indices = l.dst, l.updates, unsafe.Add(t.indices, at.Offsets[indexOperand])
		if inOrder && !one.inOrder(l) || !inOrder && !one.run() {
			return false
		}
		at.Next(&t.Slice)
	}
	return true
}
